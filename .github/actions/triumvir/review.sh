#!/usr/bin/env bash
# Reviews the pull request, which runs its code. No token is passed to this step.
set -euo pipefail

if [[ $JOB != check && $JOB != report ]]; then
  echo "::error::The input job is check, report or verdict."
  exit 2
fi
# Any other event could give this job a token that writes, or the base branch's cache.
if [[ $GITHUB_EVENT_NAME != pull_request ]]; then
  echo "::error::Review on the event pull_request only."
  exit 2
fi

base=refs/remotes/origin/$GITHUB_BASE_REF
head=$(jq -r .pull_request.head.sha "$GITHUB_EVENT_PATH")
if git cat-file -e "$base:triumvir.lock" 2>/dev/null; then
  git worktree add --quiet --detach "$RUNNER_TEMP/triumvir-base" "$base"
  triumvir -C "$RUNNER_TEMP/triumvir-base" plugin sync --yes
  git worktree remove --force "$RUNNER_TEMP/triumvir-base"
fi

out=$RUNNER_TEMP/triumvir-review
mkdir -p "$out"
read -rd '' -a more <<<"$ARGS" || true
triumvir review "$base..$head" --format github \
  --output "json=$out/review.json" --output "sarif=$out/review.sarif" "${more[@]}" || status=$?
if [[ $JOB == report && -s $out/review.json ]]; then
  exit 0
fi
exit "${status:-0}"
