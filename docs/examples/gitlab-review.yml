# Include this in your pipeline, and set these CI/CD variables:
#   TRIUMVIR_URL, TRIUMVIR_SHA256   a release archive and its digest
#   GITLAB_TOKEN                    a project access token with the scope `api` and the role
#                                   Developer, for the environment `triumvir-verdict` only
#   ANTHROPIC_API_KEY               without it, the review is --offline
# Both jobs need an image with bash, curl and git. The first needs the project's toolchain too.

.triumvir:
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  before_script:
    - |
      tools=$(mktemp -d)
      curl --fail --location --silent --show-error --retry 3 --output "$tools/archive" --url "${TRIUMVIR_URL:?}"
      if ! echo "${TRIUMVIR_SHA256:?}  $tools/archive" | sha256sum -c >/dev/null; then
        echo "The archive does not have the SHA-256 that TRIUMVIR_SHA256 gives."
        exit 1
      fi
      tar -xzf "$tools/archive" -C "$tools" --strip-components=1
      target=origin
      if [ "$CI_PROJECT_ID" != "$CI_MERGE_REQUEST_PROJECT_ID" ]; then target=$CI_MERGE_REQUEST_PROJECT_URL.git; fi
      git fetch --quiet "$target" "+refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME:refs/triumvir-base"
      # A pipeline for merged results is on another commit than the head.
      range=refs/triumvir-base..${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}

# Runs the change's code, and passes if it has made a report.
triumvir-review:
  extends: .triumvir
  script:
    - |
      if [ -n "${GITLAB_TOKEN:-}" ]; then
        echo "This job runs the change's code. Limit GITLAB_TOKEN to the environment triumvir-verdict."
        exit 1
      fi
      # The change may have brought a report of its own.
      rm -rf triumvir-review.json
      if git cat-file -e refs/triumvir-base:triumvir.lock 2>/dev/null; then
        git worktree add --quiet --detach "$tools/base" refs/triumvir-base
        "$tools/triumvir" -C "$tools/base" plugin sync --yes
        git worktree remove --force "$tools/base"
      fi
      flags=(--allow-setup --output json=triumvir-review.json)
      if [ -z "${ANTHROPIC_API_KEY:-}" ]; then flags+=(--offline); fi
      "$tools/triumvir" review "$range" "${flags[@]}" || test -s triumvir-review.json
  artifacts:
    paths: [triumvir-review.json]

# Runs none of it, and decides. Retry this job after a waiver.
triumvir-verdict:
  extends: .triumvir
  needs: [triumvir-review]
  inherit:
    default: [image, tags]
  variables:
    GIT_STRATEGY: clone
    GIT_CHECKOUT: "false"
    GIT_SUBMODULE_STRATEGY: none
  environment:
    name: triumvir-verdict
    action: verify
  resource_group: triumvir-verdict-$CI_MERGE_REQUEST_IID
  script:
    - |
      flags=(--from triumvir-review.json --output junit=triumvir-review.xml)
      # A pipeline in a fork has no token.
      if [ -n "${GITLAB_TOKEN:-}" ]; then flags+=(--comment --pull "$CI_MERGE_REQUEST_IID"); fi
      "$tools/triumvir" review "$range" "${flags[@]}"
  artifacts:
    when: always
    reports:
      junit: triumvir-review.xml
