# Copy this to .github/workflows/review.yml, and Triumvir's .github/actions/triumvir to the same
# place in your repository. Set the repository variables TRIUMVIR_URL and TRIUMVIR_SHA256 to a
# release archive and its digest, and the secret ANTHROPIC_API_KEY.
name: Review
on: pull_request

permissions:
  contents: read

concurrency:
  group: review-${{ github.ref }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false

      # Install the project's toolchain here.

      - uses: ./.github/actions/triumvir
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          url: ${{ vars.TRIUMVIR_URL }}
          sha256: ${{ vars.TRIUMVIR_SHA256 }}
          # Without github-verdict.yml, make this `check`, and require this job.
          job: report
          # A pull request from a fork gets no secrets.
          args: --allow-setup ${{ secrets.ANTHROPIC_API_KEY == '' && '--offline' || '' }}
