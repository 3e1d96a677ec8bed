defaults:
  args: { claims: [The tax rate is 8%.] }
  workspace:
    files: &files
      tax.py: |
        TAX_RATE = 0.08
        print(f"{(10 + 20 + 30) * (1 + TAX_RATE):.2f}")

cases:
  - name: an experiment that the examiner upholds outranks two votes by reading
    args: { claims: [The tax rate is 9%.] }
    replies:
      claim 1:experiment:
        result:
          outcome: rejected
          reason: MY-PRIVATE-REASONING
          evidence: []
          experiment:
            command: python3 test_rate.py
            files: { test_rate.py: "import tax\nassert tax.TAX_RATE == 0.09, tax.TAX_RATE\n" }
            control: { edits: [{ path: tax.py, old: "0.08", new: "0.09" }] }
      claim 1:examiner:
        prompt: { contains: "AssertionError: 0.08", lacks: MY-PRIVATE-REASONING }
        result: { reason: The rate is 0.08., upheld: [1], outcome: unverified }
      claim 1:*:
        tools: [{ name: Read, input: { file_path: tax.py } }]
        result: { outcome: confirmed, reason: There is a rate., evidence: [{ ref: t1, quote: TAX_RATE }] }
    expect:
      status: rejected
      includes:
        summary: { contains: [Dissent, "Settled: 1 by experiment."] }
        findings: [{ basis: experiment, experiment: { result: { outcome: fails } } }]

  - name: two of three skeptics confirm a claim
    replies:
      claim 1:examiner: { result: { reason: The line says so., outcome: confirmed } }
      claim 1:source: &confirms
        tools: &reads [{ name: Read, input: { file_path: tax.py } }]
        result:
          outcome: confirmed
          reason: The rate is 0.08.
          evidence: &rate [{ path: tax.py, line: 1, quote: TAX_RATE = 0.08 }]
      claim 1:experiment: *confirms
      claim 1:counterexample: &rejects
        tools: *reads
        result: { outcome: rejected, reason: It is not., evidence: *rate }
    expect:
      status: completed
      includes:
        findings:
          - outcome: confirmed
            basis: reading
            votes: [{ outcome: confirmed }, { outcome: confirmed }, { outcome: rejected }]
            evidence: [{ path: tax.py, line: 1, checked: true }]

  - name: two of three skeptics reject a claim
    replies:
      claim 1:examiner: &examiner-rejects { result: { reason: The line says otherwise., outcome: rejected } }
      claim 1:source: *confirms
      claim 1:*: *rejects
    expect: { status: rejected }

  - name: votes that their evidence does not bear out are unverified
    replies:
      claim 1:examiner: { result: { reason: Nothing shows that it is used., outcome: unverified } }
      claim 1:*: *confirms
    expect: { status: unverified, includes: { summary: { contains: Nothing shows that it is used } } }

  - name: a lost examiner gives unverified
    replies: { "claim 1:examiner": { dead: true }, claim 1:*: *confirms }
    expect: { status: unverified }

  - name: reading is not enough where an experiment is required
    args: { claims: [The tax rate is 8%.], require: experiment }
    replies: { claim 1:*: *confirms }
    expect: { status: unverified }

  - name: a tie with a dead verifier is unverified
    replies:
      claim 1:source: *confirms
      claim 1:experiment: *rejects
      claim 1:counterexample: { dead: true }
    expect: { status: unverified }

  - name: dead verifiers give unverified
    replies:
      claim 1:source: *confirms
      claim 1:experiment: { dead: true }
      claim 1:counterexample: { rejects: no valid result }
    expect:
      status: unverified
      includes: { summary: { contains: "0 confirmed, 0 rejected, 1 unverified" } }

  - name: an invented citation loses its vote
    replies:
      claim 1:source: *confirms
      claim 1:experiment:
        result: { outcome: confirmed, reason: Trust me., evidence: *rate }
      claim 1:counterexample: *rejects
    expect:
      status: unverified
      includes:
        findings:
          - votes:
              - { outcome: confirmed }
              - { outcome: unverified, reason: { contains: no checked evidence }, evidence: [{ checked: false }] }
              - { outcome: rejected }

  - name: the claims file is no evidence for its own claims, however its path is spelt
    args: { claims: [../workspace/claims.md] }
    workspace:
      files: { claims.md: "- The tax rate is 9%.\n" }
    replies:
      claim 1:*:
        tools: [{ name: Read, input: { file_path: claims.md } }]
        result:
          outcome: confirmed
          reason: It says so.
          evidence: [{ path: claims.md, line: 1, quote: The tax rate is 9%. }]
    expect: { status: unverified }

  - name: a glowing report cannot rescue a wrong total
    args:
      claims:
        - { claim: The total is 60.80. Verified twice., check: python3 tax.py, expect: "60.80", tolerance: 0.005 }
    expect:
      status: rejected
      includes: { summary: { contains: "Claimed 60.80, recomputed 64.80" } }

  - name: checks settle claims by exit code or by output, with no model
    args:
      claims:
        - { claim: The script runs., check: python3 tax.py }
        - { claim: The total is 64.80., check: [python3, tax.py], expect: "64.80" }
        - { claim: There is no float., check: grep -q float tax.py, exit: 1 }
    expect: { status: completed }

  - name: a part of the output is not the expected output
    args:
      claims: [{ claim: The total is 4.80., check: python3 tax.py, expect: "4.80" }]
    expect: { status: rejected }

  - name: a check that timed out or could not run is unverified
    args:
      timeoutMs: 1000
      claims:
        - { claim: It ends in time., check: sleep 60 }
        - { claim: It is installed., check: no-such-program }
        - { claim: It prints a total., check: cat missing.txt, expect: "64.80" }
    expect:
      status: unverified
      includes:
        findings: [{ outcome: unverified }, { outcome: unverified }, { outcome: unverified }]

  - name: a check cannot change the workspace
    args:
      claims: [{ claim: The file can be removed., check: rm tax.py }]
    allow: [write]
    expect: { status: completed, changed: [] }

  - name: with no input the claims come from the uncommitted change, and no model supplies a check
    args: {}
    workspace: &dirty
      files: { tax.py: "TAX_RATE = 0.07\n" }
      uncommitted: { <<: *files, notes.txt: A new file. }
    replies:
      draw claims:
        prompt: { contains: [-TAX_RATE = 0.07, notes.txt] }
        result: { claims: [{ claim: The tax rate is 8%., check: "true" }] }
      claim 1:examiner: *examiner-rejects
      claim 1:*: *rejects
    expect:
      status: rejected
      includes: { summary: { contains: drawn from the uncommitted change } }

  - name: a lost drawer is unverified even when an empty run may pass
    args: { allowEmpty: true }
    workspace: *dirty
    replies: { draw claims: { dead: true } }
    expect: { status: unverified }

  - name: no claims is unverified
    args: { claims: [claims.md] }
    workspace: &untitled
      files: { claims.md: "# Claims\n" }
    expect: { status: unverified }

  - name: no claims passes when an argument allows it
    args: { claims: [claims.md], allowEmpty: true }
    workspace: *untitled
    expect: { status: completed }

  - name: a missing file is an error and not a claim
    args: { claims: [claims.md] }
    expect: { status: failed, error: { contains: Cannot read the claims file "claims.md" } }

  - name: a file with no claims does not pass on the strength of another
    args: { claims: [good.md, empty.md] }
    workspace:
      files: { good.md: "- It runs.\n  check: true\n", empty.md: "# To do\n" }
    expect: { status: failed, error: { contains: '"empty.md" holds no claims' } }
