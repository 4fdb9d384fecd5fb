name: Triumvir review
description: Tests and reviews a pull request with a released Triumvir, or gives the verdict on it

inputs:
  url:
    description: The address of a release archive for the runner's processor
    required: true
  sha256:
    description: The archive's SHA-256
    required: true
  job:
    description: >-
      `check` reviews the pull request, and fails unless it passes.
      `report` reviews it, and leaves the verdict to another workflow.
      `verdict` runs none of its code: it takes that report, comments, and sets a commit status.
    default: check
  args:
    description: More options for `triumvir review`, parted by spaces
    default: ""
  token:
    description: For `verdict`, a token that may write pull requests and statuses, and read runs
    default: ""
  workflow:
    description: For `verdict`, the file name of the workflow that has the `report` job
    default: review.yml
  status:
    description: For `verdict`, the name of the commit status, if not `triumvir (BASE BRANCH)`
    default: ""

runs:
  using: composite
  steps:
    - name: Install Triumvir
      shell: bash
      env:
        URL: ${{ inputs.url }}
        SHA256: ${{ inputs.sha256 }}
      run: bash "$GITHUB_ACTION_PATH/install.sh"

    - name: Review
      if: inputs.job != 'verdict'
      shell: bash
      env:
        JOB: ${{ inputs.job }}
        ARGS: ${{ inputs.args }}
      run: bash "$GITHUB_ACTION_PATH/review.sh"

    - if: always() && inputs.job != 'verdict'
      uses: actions/upload-artifact@v4
      with:
        name: triumvir-review
        path: ${{ runner.temp }}/triumvir-review
        if-no-files-found: ignore
        overwrite: true

    - name: Find the pull request and its review
      id: find
      if: inputs.job == 'verdict'
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        WORKFLOW: ${{ inputs.workflow }}
      run: bash "$GITHUB_ACTION_PATH/find.sh"

    - if: steps.find.outputs.run != ''
      uses: actions/download-artifact@v5
      with:
        name: triumvir-review
        path: ${{ runner.temp }}/triumvir-review
        run-id: ${{ steps.find.outputs.run }}
        github-token: ${{ inputs.token }}

    - name: Give the verdict
      if: steps.find.outputs.run != ''
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        ARGS: ${{ inputs.args }}
        STATUS: ${{ inputs.status }}
        PULL: ${{ steps.find.outputs.pull }}
        BASE: ${{ steps.find.outputs.base }}
        HEAD: ${{ steps.find.outputs.head }}
      run: bash "$GITHUB_ACTION_PATH/verdict.sh"
