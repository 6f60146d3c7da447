# When the tests fail on the default branch, open a draft merge request with a verified patch.
# A person reviews and merges it. Add this job to .gitlab-ci.yml, adjust the line that installs the project, and set
# these CI/CD variables (the last two masked and protected):
#   GRAPHWRIGHT_GIT_URL   graphwright's repository, pinned: https://HOST/OWNER/graphwright.git@COMMIT
#   OPENAI_API_KEY
#   FIX_TOKEN             a project access token with the Developer role and the scopes api and write_repository
# The tests run in graphwright's sandbox, which passes them none of these variables.
propose-a-fix:
  stage: .post
  image: python:3.12
  timeout: 30 minutes
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: on_failure
  before_script:
    - pip install "git+${GRAPHWRIGHT_GIT_URL:?set this CI/CD variable}"
    - python -m venv .venv
    - env -u FIX_TOKEN -u OPENAI_API_KEY .venv/bin/pip install --editable . pytest
  script:
    - |
      : "${OPENAI_API_KEY:?set this CI/CD variable}" "${FIX_TOKEN:?set this CI/CD variable}"
      # Exit code 1 means that no patch was verified, which is an answer and no error.
      graphwright fix --summary fix-summary.md > fix.patch || [ $? -eq 1 ]
      if [ -s fix.patch ]; then
        branch="graphwright/fix-$CI_JOB_ID"
        git switch --create "$branch"
        git apply --index fix.patch
        git -c user.name=graphwright -c user.email=graphwright@example.invalid commit --message "Fix the failing tests"
        git push "$CI_SERVER_PROTOCOL://oauth2:$FIX_TOKEN@$CI_SERVER_FQDN/$CI_PROJECT_PATH.git" "$branch"
        curl --fail --silent --show-error --output /dev/null --header "PRIVATE-TOKEN: $FIX_TOKEN" \
          --data-urlencode "source_branch=$branch" \
          --data-urlencode "target_branch=$CI_COMMIT_BRANCH" \
          --data-urlencode "title=Draft: Fix the failing tests" \
          --data-urlencode "description@fix-summary.md" \
          "$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests"
      fi
  artifacts:
    when: always
    paths: [fix.patch, fix-summary.md]
