# When the tests fail on the default branch, or on request, open a draft pull request with a verified patch.
# A person reviews and merges it. Copy this file to .github/workflows/fix.yml, then:
#   - set the variable GRAPHWRIGHT_GIT_URL to graphwright's repository, pinned: https://HOST/OWNER/graphwright.git@COMMIT
#   - set the secret OPENAI_API_KEY
#   - allow GitHub Actions to create pull requests, in the repository's settings
#   - put the name of your test workflow under `workflows`, and adjust the step that installs the project
name: Propose a fix

on:
  workflow_run:
    workflows: [Tests]
    types: [completed]
  workflow_dispatch:
    inputs:
      description:
        description: The bug, if no test shows it yet
        required: false

permissions: {}

concurrency:
  group: graphwright-fix

jobs:
  # Runs the project's code and the model's, so it gets no right to write.
  fix:
    if: >-
      github.event_name == 'workflow_dispatch' ||
      (github.event.workflow_run.conclusion == 'failure' &&
      github.event.workflow_run.event == 'push' &&
      github.event.workflow_run.head_branch == github.event.repository.default_branch)
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    outputs:
      found: ${{ steps.fix.outputs.found }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install graphwright
        env:
          GRAPHWRIGHT_GIT_URL: ${{ vars.GRAPHWRIGHT_GIT_URL }}
        run: pip install "git+${GRAPHWRIGHT_GIT_URL:?set this repository variable}"
      - name: Install the project
        run: |
          python -m venv .venv
          .venv/bin/pip install --editable . pytest
      - name: Look for a patch
        id: fix
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          DESCRIPTION: ${{ inputs.description }} # through a variable, so that the shell never reads it as code
        run: |
          : "${OPENAI_API_KEY:?set this secret}"
          out="$RUNNER_TEMP/fix"
          mkdir "$out"
          # Exit code 1 means that no patch was verified, which is an answer and no error.
          graphwright fix --summary "$out/summary.md" -- "$DESCRIPTION" > "$out/fix.patch" || [ $? -eq 1 ]
          cat "$out/summary.md" >> "$GITHUB_STEP_SUMMARY"
          if [ -s "$out/fix.patch" ]; then echo "found=true" >> "$GITHUB_OUTPUT"; fi
      - uses: actions/upload-artifact@v4
        if: steps.fix.outputs.found == 'true'
        with:
          name: fix
          path: ${{ runner.temp }}/fix

  # Can write, so it runs no code of the project and never sees the model's key.
  propose:
    needs: fix
    if: needs.fix.outputs.found == 'true'
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          name: fix
          path: ${{ runner.temp }}/fix
      - name: Open a draft pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          branch="graphwright/fix-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"
          git switch --create "$branch"
          git apply --index "$RUNNER_TEMP/fix/fix.patch"
          git -c user.name=graphwright -c user.email=graphwright@example.invalid commit --message "Fix the failing tests"
          git push origin "$branch"
          gh pr create --draft --base "$GITHUB_REF_NAME" --head "$branch" \
            --title "Fix the failing tests" --body-file "$RUNNER_TEMP/fix/summary.md"
