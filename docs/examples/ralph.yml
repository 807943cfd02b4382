# Runs a plan, opens a draft pull request with what landed, and reports in the job's summary.
# Copy it to .github/workflows/. It needs:
#   - the variable RALPH_GIT_URL, from which Ralph is installed
#   - the secret ANTHROPIC_API_KEY
#   - "Allow GitHub Actions to create and approve pull requests", in the repository's settings
name: Ralph

on:
  workflow_dispatch:
    inputs:
      plan:
        description: The plan's file
        default: plan.md
        required: true

permissions:
  contents: write
  pull-requests: write

jobs:
  run:
    runs-on: ubuntu-latest
    # Longer than --timeout, so that there is time to deliver and to report.
    timeout-minutes: 150
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          # An agent can read any file, so the token is kept out of them.
          persist-credentials: false

      - name: Install Ralph and an agent
        env:
          RALPH_GIT_URL: ${{ vars.RALPH_GIT_URL }}
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --git "$RALPH_GIT_URL" radioactive-ralph
          npm install --global @anthropic-ai/claude-code

      # Install here whatever the plan's checks need.

      - name: Run the plan
        env:
          PLAN: ${{ inputs.plan }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          # Ralph withholds this variable from agents and checks.
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          git config user.name 'github-actions[bot]'
          git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
          radioactive_ralph run "$PLAN" --deliver pr --timeout 2h --no-wait --budget 20 \
            --branch "ralph/run-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"

      - name: Report
        if: ${{ !cancelled() }}
        run: radioactive_ralph report >>"$GITHUB_STEP_SUMMARY"
