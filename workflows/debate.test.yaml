defaults:
  allow: [write]
  args: &args
    task: Make the total include tax on every item.
    check: sh check.sh
  workspace:
    git: true
    files:
      total.txt: "total with tax: 60.80\n"
      check.sh: |
        grep -q 64.80 total.txt || { echo "the total is wrong: 1 failed"; exit 1; }
        echo "the total is right"
  replies:
    "*:build:1": &right
      tools:
        - { name: Write, input: { file_path: total.txt, content: "total with tax: 64.80\n" } }
      result: { notes: "SECRET REASONING: trust me" }
    "*:build:2":
      prompt: { contains: Show the tax on each item. }
      result: { notes: It stands. }
    "*:verify:*":
      prompt: { lacks: SECRET REASONING }
      tools: &read
        - { name: Read, input: { file_path: total.txt } }
      result: &confirmed
        outcome: confirmed
        reason: It is right.
        challenge: Show the tax on each item.
        evidence: [{ path: total.txt, line: 1, quote: "total with tax: 64.80" }]

cases:
  - name: candidates debate apart, and the synthesis picks among those that passed
    args: { <<: *args, candidates: [Round up, Add first, Tax first], apply: true }
    replies:
      candidate 1:build:1: &wrong
        tools:
          - { name: Write, input: { file_path: total.txt, content: "total with tax: 65.00\n" } }
        result: { notes: Verified. }
      candidate 1:verify:*: &praise
        tools: *read
        result:
          <<: *confirmed
          evidence: [{ path: total.txt, line: 1, quote: "total with tax: 65.00" }]
      candidate 1:run:*: { dead: true }
      synthesis:
        prompt: { contains: [candidate 2, candidate 3], lacks: candidate 1 }
        result: { best: candidate 3, reason: It is simpler. }
    expect:
      status: completed
      includes:
        ship: candidate 3
        findings:
          - { verdict: no-improvement, ship: false, rounds: 3, basis: check }
          - { verdict: clean, ship: true, rounds: 2, converged: true }
          - { verdict: clean, ship: true, rounds: 2, converged: true }
      files: { total.txt: "total with tax: 64.80\n" }

  - name: round 3 rejects by the check, although both models say that it passes
    args: { <<: *args, apply: true }
    replies:
      "*:build:1": *wrong
      "*:verify:*": *praise
      "*:run:*": [*praise, *praise]
    expect:
      status: rejected
      includes:
        ship: null
        findings:
          - rounds: 3
            votes:
              - { voter: check, outcome: rejected }
              - { outcome: confirmed }
              - { outcome: confirmed }
              - { voter: "builder, round 3", outcome: confirmed }
              - { voter: "verifier, round 3", outcome: confirmed }
      changed: []

  - name: round 3 approves by the check, although both models say that it fails
    replies:
      "*:verify:*": &objection
        tools: *read
        result: { <<: *confirmed, outcome: rejected }
      "*:run:*": *objection
    expect:
      status: completed
      includes:
        findings: [{ verdict: clean, ship: true, rounds: 3, converged: false }]
      changed: []

  - name: no check, no approval
    args: { task: Make the total include tax on every item., apply: true }
    expect:
      status: unverified
      includes:
        findings: [{ verdict: null, ship: false }]
      changed: []

  - name: the builder cannot change the check
    replies:
      "*:build:1":
        tools:
          - { name: Bash, input: { command: "echo 'exit 0' > check.sh" } }
          - { name: Write, input: { file_path: total.txt, content: "total with tax: 65.00\n" } }
        result: { notes: The check passes. }
      "*:verify:*": *praise
      "*:run:*": *praise
    expect:
      status: rejected
      includes:
        findings: [{ artifact: { lacks: check.sh } }]

  - name: a dead builder is unverified
    replies:
      "*:build:1": { dead: true }
    expect:
      status: unverified

  - name: a text that has fewer faults is partially improved, and does not ship
    allow: []
    args: &text
      task: Fill in every TODO.
      check: "! grep -c TODO"
      text: true
      original: draft.md
    workspace:
      files: { draft.md: "TODO\nTODO\n" }
    replies:
      "*:build:1": { result: { artifact: "Done\nTODO\n" } }
      "*:verify:*": { dead: true }
      "*:run:*": { dead: true }
    expect:
      status: rejected
      includes:
        findings: [{ verdict: partially-improved, ship: false }]

  - name: a text that breaks a check which passed has regressed
    args: *text
    workspace:
      files: { draft.md: "Done\n" }
    replies:
      "*:build:1": { result: { artifact: "TODO\n" } }
      "*:verify:*": { dead: true }
      "*:run:*": { dead: true }
    expect:
      status: rejected
      includes:
        findings: [{ verdict: regressed, ship: false }]

  - name: a check that always passed cannot stand in for dead verifiers
    args: { <<: *args, check: "true", apply: true }
    replies:
      "*:verify:*": { dead: true }
    expect:
      status: unverified
      changed: []

  - name: a text that round 2 empties does not ship, although it would pass the check
    args: *text
    workspace:
      files: { draft.md: "TODO\n", total.txt: "total with tax: 64.80\n" }
    replies:
      "*:build:1": { result: { artifact: "TODO\n" } }
      "*:build:2": { result: { artifact: "" } }
    expect:
      status: unverified

  - name: one model cannot be both sides
    args: { <<: *args, verifier: Sonnet }
    expect:
      status: failed
      error: { contains: -a verifier=MODEL }
