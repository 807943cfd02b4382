# Turns issues with the label `ralph` into pull requests, and follows those until they are merged.
# Each run takes over from the last through the claims in git, so nothing is cached.
# Copy it to .github/workflows/. It needs:
#   - the variable RALPH_GIT_URL, from which Ralph is installed
#   - the secret ANTHROPIC_API_KEY
#   - the secret RALPH_TOKEN, of a login that may write this repository's contents, issues and pull
#     requests, and read its actions and statuses. What the job's own token pushes starts no CI.
name: Ralph on issues

on:
  issues:
    types: [labeled]
  # For reviews, answers, CI's results and merges.
  schedule:
    - cron: "17,47 * * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: ralph-issues

jobs:
  watch:
    if: github.event_name != 'issues' || github.event.label.name == 'ralph'
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          # An agent can read the checkout, so the token is kept out of it.
          persist-credentials: false

      - name: Install Ralph and an agent
        env:
          RALPH_GIT_URL: ${{ vars.RALPH_GIT_URL }}
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --git "$RALPH_GIT_URL" radioactive-ralph
          npm install --global @anthropic-ai/claude-code

      # Install here whatever the project's tests need.

      - name: Work until nothing is left to do
        timeout-minutes: 150
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          # Ralph withholds this variable from agents and checks.
          GH_TOKEN: ${{ secrets.RALPH_TOKEN }}
        run: |
          gh auth setup-git
          git config user.name 'Ralph'
          git config user.email 'ralph@users.noreply.invalid'
          radioactive_ralph issue watch --until-idle --budget 10 --set pr.merge=approved

      - name: Give the leases back
        if: ${{ always() }}
        run: radioactive_ralph service stop
