# Copy this to .github/workflows/review.yml. Set the repository variables TRIUMVIR_URL and
# TRIUMVIR_SHA256 to a release archive and its digest, and the secret ANTHROPIC_API_KEY.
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
      # HEAD is the pull request merged into its base, so HEAD^1 is the base.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false

      - name: Install Triumvir, and the plugins that the base pins
        working-directory: ${{ runner.temp }}
        env:
          URL: ${{ vars.TRIUMVIR_URL }}
          SHA256: ${{ vars.TRIUMVIR_SHA256 }}
        run: |
          curl --fail --location --silent --show-error --output triumvir.tar.gz "$URL"
          echo "$SHA256  triumvir.tar.gz" | sha256sum --check
          mkdir triumvir
          tar -xzf triumvir.tar.gz -C triumvir --strip-components=1
          echo "$PWD/triumvir" >> "$GITHUB_PATH"
          git -C "$GITHUB_WORKSPACE" worktree add --detach "$PWD/base" 'HEAD^1'
          if [ -f base/triumvir.lock ]; then triumvir/triumvir -C base plugin sync --yes; fi

      - name: Review
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          flags=(--allow-setup --format github --output "sarif=$RUNNER_TEMP/review.sarif")
          # A pull request from a fork gets no secrets.
          if [ -z "$ANTHROPIC_API_KEY" ]; then flags+=(--offline); fi
          triumvir review 'HEAD^1..HEAD' "${flags[@]}"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: review
          path: ${{ runner.temp }}/review.sarif
          if-no-files-found: ignore
