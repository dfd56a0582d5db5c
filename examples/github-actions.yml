# An audit every night. Copy this file to .github/workflows/, and set the repository variable VOUCHFUZZ_REPOSITORY
# to the owner/name of your copy of vouchfuzz.
name: vouchfuzz

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read
  security-events: write

# Each audit continues from the folder that the last one saved.
concurrency: vouchfuzz

jobs:
  audit:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env:
      AUDIT: ${{ github.workspace }}/vouchfuzz-out
      # Anyone can read a public repository's logs, summaries, artifacts and caches. There, unfixed bugs and their
      # reproducers go only to code scanning, whose alerts need write access.
      PRIVATE: ${{ github.event.repository.private }}
    steps:
      - uses: actions/checkout@v4
        with:
          path: project
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.VOUCHFUZZ_REPOSITORY }}
          path: vouchfuzz
          persist-credentials: false

      # Run your analyzer here, writing the reports that project/audit.yaml names.

      - uses: actions/cache/restore@v4
        with:
          path: ${{ env.AUDIT }}
          key: vouchfuzz-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: vouchfuzz-

      - name: Audit
        id: audit
        run: |
          status=0
          [ "$PRIVATE" = true ] || exec >/dev/null
          vouchfuzz/scripts/vouchfuzz audit project/audit.yaml --out "$AUDIT" --budget 1h --fail-on new || status=$?
          # 0 and 1 both leave verdicts; after 2 or 3 there are none to publish.
          if [ "$status" -le 1 ]; then
            echo "verdicts=true" >>"$GITHUB_OUTPUT"
            [ "$PRIVATE" != true ] || cat "$AUDIT/summary.md" >>"$GITHUB_STEP_SUMMARY"
          fi
          exit "$status"

      - uses: actions/cache/save@v4
        if: always() && steps.audit.outputs.verdicts && env.PRIVATE == 'true'
        with:
          path: ${{ env.AUDIT }}
          key: vouchfuzz-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: github/codeql-action/upload-sarif@v4
        if: always() && steps.audit.outputs.verdicts
        with:
          sarif_file: ${{ env.AUDIT }}/verdicts.sarif
          checkout_path: ${{ github.workspace }}/project
          category: vouchfuzz
      - uses: actions/upload-artifact@v4
        if: always() && steps.audit.outputs.verdicts && env.PRIVATE == 'true'
        with:
          name: vouchfuzz
          path: |
            ${{ env.AUDIT }}/report.html
            ${{ env.AUDIT }}/verdicts.json
            ${{ env.AUDIT }}/reproducers
