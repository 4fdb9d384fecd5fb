#!/usr/bin/env bash
# Puts the release at $URL on the job's PATH, if its digest is $SHA256.
set -euo pipefail

cd "$(mktemp -d "$RUNNER_TEMP/triumvir.XXXXXX")"
curl --fail --location --silent --show-error --retry 3 --output archive \
  --url "${URL:?give the address of a release archive as the input url}"
if ! sha256sum --check --status <<<"${SHA256:?give its digest as the input sha256}  archive"; then
  echo "::error::The archive does not have the SHA-256 that the input sha256 gives."
  exit 1
fi
tar -xzf archive --strip-components=1
echo "$PWD" >>"$GITHUB_PATH"
