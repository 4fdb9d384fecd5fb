#!/bin/sh
# Runs every file in tests/cases, and reports in TAP.
number=0
failed=0

check() {
  number=$((number + 1))
  got=$(sh slug.sh "$1")
  if [ "$got" = "$2" ]; then
    echo "ok $number - $1"
  else
    echo "not ok $number - $1"
    echo "# expected $2, got $got"
    failed=1
  fi
}

for cases in tests/cases/*.sh; do
  . "./$cases"
done
echo "1..$number"
exit $failed
