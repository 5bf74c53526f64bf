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

env:
  # For `conformance run`.
  ARGUMENTS: --level standard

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
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install . && conformance setup

      # The default label names the CPU, which can differ between two shards' runners.
      # Exit statuses 1 (does not conform) and 3 (not checked) are results to publish.
      - name: Run the suite
        env:
          LABEL: ${{ matrix.os }}
          SHARD: ${{ matrix.shard }}/2
        run: |
          read -ra arguments <<< "$ARGUMENTS"
          conformance run "${arguments[@]}" --label "$LABEL" --shard "$SHARD" || [[ $? == [13] ]]
      - uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.os }}-${{ matrix.shard }}
          path: conformance-report/results.json
          overwrite: true

  # This runs even if a shard was lost: the site names it, and keeps its cases' earlier results.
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
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install .
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards

      - name: Fetch the last site, for its history
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          runs=$(gh run list --workflow "$GITHUB_WORKFLOW" --branch "$GITHUB_REF_NAME" \
            --status completed --json databaseId --jq '.[].databaseId')
          for id in $runs; do
            gh run download "$id" --name site --dir site && break
            echo "::notice::Run $id has no site, or it has expired."
          done

      - name: Add this run to the site
        run: |
          conformance report shards --out site --keep 10
          cat site/compatibility.md >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the site for the next run
        uses: actions/upload-artifact@v7
        with:
          name: site
          path: site
          include-hidden-files: true
          overwrite: true

      - uses: actions/upload-pages-artifact@v5
        with:
          path: site
      - id: deploy
        uses: actions/deploy-pages@v5
