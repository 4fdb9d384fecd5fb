#!/usr/bin/env bash
# Judges the report on pull request $PULL. Its commits are fetched, and never checked out.
set -euo pipefail

git fetch --quiet --no-tags --no-recurse-submodules origin "$HEAD"
read -rd '' -a more <<<"$ARGS" || true
triumvir review "refs/remotes/origin/$BASE..$HEAD" --from "$RUNNER_TEMP/triumvir-review/review.json" \
  --comment --pull "$PULL" --status "${STATUS:-triumvir ($BASE)}" --format github "${more[@]}"
