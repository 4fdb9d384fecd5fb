# Copy this to .github/workflows/verdict.yml, beside review.yml. Then require the status
# "triumvir (main)", with your branch's name. GitHub runs this file as the default branch has it.
name: Verdict
on:
  workflow_run:
    workflows: [Review]
    types: [completed]
  issue_comment:
    types: [created, edited, deleted]

permissions:
  actions: read
  contents: read
  pull-requests: write
  statuses: write

jobs:
  verdict:
    if: >-
      github.event.workflow_run.event == 'pull_request' || (github.event.issue.pull_request &&
      (contains(github.event.comment.body, '/triumvir waive') ||
      contains(github.event.changes.body.from, '/triumvir waive')))
    runs-on: ubuntu-latest
    timeout-minutes: 10
    concurrency: >-
      verdict-${{ github.event.issue.number || format('{0}-{1}',
      github.event.workflow_run.head_repository.id, github.event.workflow_run.head_branch) }}
    steps:
      # The default branch. Add no step that checks out or runs the pull request.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0

      - uses: ./.github/actions/triumvir
        with:
          url: ${{ vars.TRIUMVIR_URL }}
          sha256: ${{ vars.TRIUMVIR_SHA256 }}
          job: verdict
          token: ${{ github.token }}
