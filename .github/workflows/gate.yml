# Fails a pull request that does not conform, or that makes any case worse than it is on the base.
# To gate your own backend, copy this file and change INSTALL and ARGUMENTS.
name: Conformance gate

on: pull_request

permissions:
  contents: read

concurrency:
  group: gate-${{ github.ref }}
  cancel-in-progress: true

env:
  # What pip installs from the root of a checkout. It must bring in backend-conformance.
  INSTALL: -e .
  # For `conformance run`. Name each backend, so that its absence is an error.
  ARGUMENTS: --level quick -b ctypes -b gl -b lvp -b amd-rdna3

defaults:
  run:
    shell: bash

jobs:
  # One job runs both sides, because errors differ between CPUs and so would between two runners.
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          path: head
          fetch-depth: 2
          persist-credentials: false
      # The checkout is the pull request merged into its base branch, so its first parent differs
      # from it by the pull request alone. The event's base.sha can be older than that.
      - name: Check out the base
        run: git -C head worktree add --detach ../base HEAD^1
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Run the pull request
        working-directory: head
        run: &run-suite |
          side=$(basename "$PWD")
          python -m venv "../venv-$side"
          PATH="$GITHUB_WORKSPACE/venv-$side/bin:$PATH"
          xargs pip install --quiet <<< "$INSTALL"
          conformance setup
          read -ra arguments <<< "$ARGUMENTS"
          conformance run "${arguments[@]}" --out "../reports/$side"

      # The base may have failures, or lack the backend altogether.
      - name: Run the base
        if: ${{ !cancelled() && hashFiles('reports/head/results.json') != '' }}
        continue-on-error: true
        working-directory: base
        run: *run-suite

      - name: Compare them
        if: ${{ !cancelled() && hashFiles('reports/head/results.json') != '' }}
        run: |
          cat reports/head/summary.md >> "$GITHUB_STEP_SUMMARY"
          status=3
          if [[ -f reports/base/results.json ]]; then
            status=0
            venv-head/bin/conformance diff reports/base reports/head --format markdown \
              | tee reports/changes.md || status=$?
            { echo; cat reports/changes.md; } >> "$GITHUB_STEP_SUMMARY"
          fi
          if (( status == 3 )); then
            echo "::warning::The base has no results, or too few, so some regressions may have been missed."
          else
            exit "$status"
          fi

      - name: Keep junit.xml and the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: conformance-reports
          path: reports
          overwrite: true
