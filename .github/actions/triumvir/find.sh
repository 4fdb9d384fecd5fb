#!/usr/bin/env bash
# Asks GitHub which pull request the event is about, and which run has reviewed its head.
set -euo pipefail
: "${GITHUB_TOKEN:?give the verdict a token as the input token}"

api() {
  curl --fail --silent --show-error --retry 3 --get --header "Authorization: Bearer $GITHUB_TOKEN" \
    "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/$1" "${@:2}"
}
event() { jq -r "$1" "$GITHUB_EVENT_PATH"; }
field() { jq -r "$1" <<<"$pull"; }

if [[ $GITHUB_EVENT_NAME == workflow_run ]]; then
  # The event does not name a fork's pull request.
  branch=$(event '.workflow_run | .head_repository.owner.login + ":" + .head_branch')
  pull=$(api pulls --data state=open --data-urlencode "head=$branch" | jq 'first // empty')
else
  pull=$(api "pulls/$(event .issue.number)" | jq 'select(.state == "open")')
fi
if [[ -z $pull ]]; then
  echo "The pull request is not open."
  exit 0
fi

head=$(field .head.sha)
run=$(api "actions/workflows/$WORKFLOW/runs" --data "head_sha=$head&event=pull_request&status=success" |
  jq --arg from "$(field .head.repo.full_name)" \
    'first(.workflow_runs[] | select(.head_repository.full_name == $from) | .id)')
if [[ -z $run ]]; then
  echo "The review of $head has not made a report yet."
  exit 0
fi
printf '%s\n' "run=$run" "pull=$(field .number)" "base=$(field .base.ref)" "head=$head" >>"$GITHUB_OUTPUT"
