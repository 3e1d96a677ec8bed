name: flowrun review
description: Reviews a pull request, puts each finding to skeptics, and comments on those that stand.

inputs:
  signing-key:
    description: >-
      A secret of at least 32 characters, which signs the result that the next push builds on.
      Without it, every push is reviewed whole.
    default: ""
  options:
    description: More options for the review, as you would type them, such as "-a failOn=P1 --max-cost 10".
    default: ""
  allow-unsafe-pr-checkout:
    description: >-
      On pull_request_target, also review pull requests from forks. Their code then runs in flowrun's sandbox,
      in a job that has your secrets.
    default: "false"

outputs:
  reports:
    description: The folder with result.json, report.html, report.md and report.sarif.
    value: ${{ steps.begin.outputs.reports }}

runs:
  using: composite
  steps:
    # First, and with nothing to install, so that no later failure leaves an older verdict standing.
    - name: Withdraw the last verdict
      id: begin
      shell: bash
      env:
        FLOWRUN_ACTION_TOKEN: ${{ github.token }}
        FLOWRUN_ACTION_KEY: ${{ inputs.signing-key }}
      run: /usr/bin/python3 -BEsS "$GITHUB_ACTION_PATH/action" begin

    - name: Install flowrun and bubblewrap
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"

    - name: Check out the pull request
      uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      # Either could name a file of the pull request to run. The first step has cleared the repository's own settings.
      env:
        GIT_CONFIG_GLOBAL: ${{ runner.temp }}/flowrun-review/gitconfig
        NODE_OPTIONS: ""
      with:
        ref: ${{ github.event.pull_request.head.sha }}
        fetch-depth: 0
        persist-credentials: false
        # What earlier steps installed for the project's tests stays.
        clean: false
        allow-unsafe-pr-checkout: ${{ inputs.allow-unsafe-pr-checkout }}

    # The only step with agents. It has neither the token nor the key.
    - name: Review
      shell: bash
      env:
        FLOWRUN_ACTION_OPTIONS: ${{ inputs.options }}
      run: exec /usr/bin/python3 -BEsS "$GITHUB_ACTION_PATH/action" review

    - name: Comment, and pass or fail
      if: always()
      shell: bash
      env:
        FLOWRUN_ACTION_TOKEN: ${{ github.token }}
        FLOWRUN_ACTION_KEY: ${{ inputs.signing-key }}
      run: /usr/bin/python3 -BEsS "$GITHUB_ACTION_PATH/action" finish
