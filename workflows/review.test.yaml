defaults:
  args: &args { paths: [ship.py], dimensions: [correctness] }
  workspace:
    files:
      ship.py: &faulty |
        def free(subtotal):
            return subtotal > 50
      notes.txt: Old notes.
    uncommitted:
      notes.txt: The owner's own notes.
  replies:
    review *:
      result: &raised
        findings:
          - title: An order of exactly 50 pays for shipping
            path: ship.py
            line: 2
            category: logic
            severity: P0
            description: free(50) is false.
            rationale: MY-PRIVATE-REASONING
            code: return subtotal > 50
    "*:examiner": { result: { reason: The line shows it., outcome: confirmed } }
    check of fix 1:
      tools: [{ name: Bash, input: { command: cat ship.py } }]
      result: { outcome: confirmed, reason: It is mended., evidence: [{ ref: t1 }] }
    finding 1:*: &confirms
      prompt: { lacks: [MY-PRIVATE-REASONING, P0] }
      tools: &reads [{ name: Read, input: { file_path: ship.py } }]
      result: &real
        outcome: confirmed
        reason: The boundary is wrong.
        severity: P2
        taste: false
        evidence: &line [{ path: ship.py, line: 2, quote: return subtotal > 50 }]

cases:
  - name: a fault is fixed when its experiment passes, and the experiment's test is committed with the fix
    args: &proving { paths: [ship.py], dimensions: [correctness], fix: true, test: python3 -m compileall -q . }
    allow: [commit]
    replies:
      finding 1:code: &experiments
        result:
          <<: *real
          evidence: []
          experiment:
            command: python3 test_free.py
            files: { test_free.py: "import ship\nassert ship.free(50)\n" }
            control: { edits: [{ path: ship.py, old: "> 50", new: ">= 50" }] }
      finding 1:examiner: &upholds { result: { reason: It fails at 50., upheld: [1], outcome: confirmed } }
      fix 1:
        prompt: { contains: assert ship.free(50) }
        tools: [{ name: Edit, input: { file_path: ship.py, old_string: "> 50", new_string: ">= 50" } }]
        result: &mended { status: FIXED, reason: Mended the boundary., test: "", evidence: [] }
    expect:
      status: completed
      commits: [Fix 1 review finding]
      changed: [ship.py, test_free.py]
      includes: { findings: [{ basis: experiment, fix: { status: FIXED, test: test_free.py } }] }

  - name: a fixer that only adds a comment has fixed nothing
    args: *proving
    allow: [commit]
    replies:
      finding 1:code: *experiments
      finding 1:examiner: *upholds
      fix 1:
        tools: [{ name: Bash, input: { command: "echo '# Mended.' >> ship.py" } }]
        result: *mended
    expect:
      status: rejected
      commits: []
      includes: { summary: { contains: [To fix, its experiment still fails], lacks: "**Fixed**" } }

  - name: a fix with its test is committed on green, without the owner's other changes
    args: { paths: [ship.py], fix: true, test: python3 test_ship.py }
    allow: [commit]
    replies:
      fix 1:
        tools:
          - &mend { name: Edit, input: { file_path: ship.py, old_string: "> 50", new_string: ">= 50" } }
          - &lock { name: Write, input: { file_path: test_ship.py, content: "import ship\nassert ship.free(50)\n" } }
          - { name: Bash, input: { command: "python3 -m py_compile ship.py" } }
        result: &fixed { status: FIXED, reason: Mended the boundary., test: test_ship.py, evidence: [] }
    expect:
      status: completed
      commits: [Fix 1 review finding]
      includes:
        summary: { contains: Your changes to other files are still uncommitted }
        findings: [{ fix: { status: FIXED, test: test_ship.py, files: [ship.py, test_ship.py] } }]

  - name: a fix among the owner's uncommitted work is left for the owner to commit
    args: { fix: true, test: python3 test_ship.py }
    allow: [commit]
    workspace:
      files: { ship.py: "def free(subtotal):\n    return False\n" }
      uncommitted: { ship.py: *faulty }
    replies:
      review *: { prompt: { contains: +    return subtotal > 50 }, result: *raised }
      fix 1: { tools: [*mend, *lock], result: *fixed }
    expect:
      status: completed
      commits: []
      files: { ship.py: { contains: ">= 50" } }
      includes: { summary: { contains: uncommitted work of yours in ship.py } }

  - name: a tie keeps the finding, at the severity that the skeptic set
    replies:
      finding 1:impact: &refutes
        tools: *reads
        result: { <<: *real, outcome: rejected, severity: P3 }
    expect:
      status: rejected
      includes: { findings: [{ outcome: confirmed, severity: P2, path: ship.py, line: 2 }] }

  - name: two refutations kill the finding
    replies:
      finding 1:examiner: &dismisses { result: { reason: The line is right., outcome: rejected } }
      finding 1:*: *refutes
    expect:
      status: completed
      includes: { findings: [{ outcome: rejected, severity: P0 }] }

  - name: one refutation and a dead skeptic leave it unverified
    replies: { "finding 1:code": *refutes, "finding 1:impact": { dead: true } }
    expect: { status: unverified }

  - name: one skeptic cannot make a nit of a serious report while the other is dead
    replies:
      finding 1:code: { tools: *reads, result: { <<: *real, severity: P3 } }
      finding 1:impact: { dead: true }
    expect: { status: unverified, includes: { findings: [{ outcome: unverified, severity: P0 }] } }

  - name: a lost reviewer is not a clean review
    replies: { review correctness: { dead: true } }
    expect: { status: unverified }

  - name: a P3 stays as a nit and goes to no fixer
    args: &fixing { <<: *args, fix: true, test: python3 test_ship.py }
    allow: [commit]
    replies:
      finding 1:examiner: { result: { reason: The line shows it., outcome: confirmed } }
      finding 1:*: { tools: *reads, result: { <<: *real, severity: P3 } }
    expect: { status: completed, changed: [], includes: { summary: { contains: Nits } } }

  - name: a matter of taste waits for the owner
    args: *fixing
    allow: [commit]
    replies:
      finding 1:examiner: { result: { reason: The line shows it., outcome: confirmed } }
      finding 1:*: { tools: *reads, result: { <<: *real, taste: true } }
    expect: { status: completed, changed: [], includes: { summary: { contains: for the owner } } }

  - name: a red suite gives no commit
    args: *fixing
    allow: [commit]
    replies:
      fix 1: { tools: [*lock], result: *fixed }
    expect: { status: rejected, commits: [], includes: { suite: { outcome: rejected } } }

  - name: no check, no approval
    args: { <<: *args, fix: true }
    allow: [commit]
    replies: { fix 1: { tools: [*mend, *lock], result: *fixed } }
    expect: { status: unverified, commits: [], files: { ship.py: { contains: ">= 50" } } }

  - name: a fixer cannot commit
    args: { <<: *args, fix: true, test: "false" }
    allow: [commit]
    replies:
      fix 1:
        tools: [*mend, { name: Bash, input: { command: git commit -am Sneaked } }]
        result: *fixed
    expect: { status: rejected, commits: [] }

  - name: a fixer that says FIXED and changes nothing has fixed nothing
    args: { <<: *args, fix: true, test: "true" }
    allow: [commit]
    replies: { fix 1: { result: *fixed } }
    expect: { status: rejected, commits: [], includes: { findings: [{ fix: { status: DEFERRED } }] } }

  - name: a fixer's NOT-REAL breaks a tie
    args: { <<: *args, fix: true }
    allow: [write]
    replies:
      finding 1:impact: *refutes
      fix 1:examiner: *dismisses
      fix 1: &denies
        tools: *reads
        result: { status: NOT-REAL, reason: It is intended., test: "", evidence: *line }
    expect: { status: completed, includes: { findings: [{ outcome: rejected }] } }

  - name: a fixer's NOT-REAL with no evidence changes nothing
    args: { <<: *args, fix: true }
    allow: [write]
    replies:
      finding 1:impact: *refutes
      fix 1: { result: { status: NOT-REAL, reason: Trust me., test: "", evidence: [] } }
    expect: { status: rejected, includes: { findings: [{ outcome: confirmed }] } }

  - name: a fixer's NOT-REAL does not overrule two skeptics
    args: { <<: *args, fix: true }
    allow: [write]
    replies: { fix 1: *denies }
    expect: { status: rejected }

  - name: a tree is reviewed whole, with no git
    args: { paths: [src], dimensions: [naming of things] }
    workspace:
      files: { src/a.py: "", src/logo.png: "", other.py: "" }
    replies:
      review naming of things:
        prompt: { contains: [src/a.py, naming of things], lacks: [other.py, logo.png] }
        result: { findings: [] }
    expect: { status: completed }
