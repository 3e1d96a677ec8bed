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

