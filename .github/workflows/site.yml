# Runs the suite on several systems and publishes the results on GitHub Pages.
# In the repository's settings, set the source of Pages to "GitHub Actions".
name: Conformance site

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency: site

defaults:
  run:
    shell: bash

jobs:
  run:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
        shard: [1, 2]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install . && conformance setup

      # The default label names the CPU, which can differ between two shards' runners.
      # Exit statuses 1 (does not conform) and 3 (not checked) are results to publish.
      - name: Run the suite
        run: conformance run --label ${{ matrix.os }} --shard ${{ matrix.shard }}/2 || [[ $? == [13] ]]
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.os }}-${{ matrix.shard }}
          path: conformance-report/results.json
          overwrite: true

  # This runs even if a shard was lost: the site names the missing one.
  publish:
    needs: run
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    permissions:
      actions: read
      contents: read
      id-token: write
      pages: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install .
      - uses: actions/download-artifact@v5
        with:
          pattern: shard-*
          path: shards

      - name: Merge the shards
        run: |
          conformance report shards --out merged
          cat merged/compatibility.md >> "$GITHUB_STEP_SUMMARY"
      - name: Keep this run for the history of later ones
        uses: actions/upload-artifact@v4
        with:
          name: merged-results
          path: merged/platforms/*/results.json
          overwrite: true

      - name: Fetch the nine runs before this one
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh run list --workflow "$GITHUB_WORKFLOW" --branch "$GITHUB_REF_NAME" --status completed \
            --limit 9 --json databaseId --jq '.[].databaseId' | while read -r id; do
            gh run download "$id" --name merged-results --dir "merged/earlier/$id" \
              || echo "::notice::Run $id has no results, or they have expired."
          done

      - run: conformance report merged --out site
      - uses: actions/upload-pages-artifact@v4
        with:
          path: site
      - id: deploy
        uses: actions/deploy-pages@v4
