defaults:
  args: &args { paths: [orders.py, logo.png] }
  workspace:
    files:
      logo.png: ""
      orders.py: |
        def page(number):
            size = 10
            return number * size
  replies:
    refute *:examiner: { result: { reason: The line shows it., outcome: confirmed } }

cases:
  - name: a refuter corrects the line, and the finding is not judged again
    replies:
      audit orders.py (pass 1): &raises
        result:
          findings:
            - &fault
              title: The first page is skipped
              line: 1
              category: logic
              severity: P3
              description: Page 1 starts at 10.
              rationale: MY-PRIVATE-REASONING
              code: return number * size
      audit orders.py (pass 2):
        prompt: { contains: "line 3: The first page is skipped" }
        result:
          findings: [*fault, { <<: *fault, title: Paging is off by one, line: 3, code: return number*size }]
      refute orders.py:1 (pass 1): &confirms
        prompt: { lacks: MY-PRIVATE-REASONING }
        tools: &reads [{ name: Read, input: { file_path: orders.py } }]
        result: &real
          outcome: confirmed
          reason: It is real, on line 3.
          line: 3
          severity: P1
          evidence: [{ path: orders.py, line: 3, quote: return number * size }]
    expect:
      status: rejected
      includes:
        findings: [{ outcome: confirmed, path: orders.py, line: 3, severity: P1 }]
        funnel: { raised: 1, confirmed: 1, refuted: 0, unverified: 0 }
        passes: 2
        converged: true

  - name: a pass whose findings are all refuted is clean
    replies:
      audit *: *raises
      refute *:examiner: { result: { reason: The line is right., outcome: rejected } }
      refute *: { tools: *reads, result: { <<: *real, outcome: rejected } }
    expect:
      status: completed
      includes: { passes: 1, funnel: { raised: 1, confirmed: 0, refuted: 1, unverified: 0 } }

  - name: a pass with a lost auditor is not clean
    replies:
      audit orders.py (pass 1): { dead: true }
      audit orders.py (pass 2): &nothing { result: { findings: [] } }
    expect: { status: completed, includes: { passes: 2, converged: true } }

  - name: running out of passes with a file unread is unverified
    args: { <<: *args, maxPasses: 2 }
    replies:
      audit orders.py (pass 1): { dead: true }
      audit orders.py (pass 2): { dead: true }
    expect:
      status: unverified
      includes: { converged: false, summary: { contains: [Ran out, orders.py] } }

  - name: a finding whose refuter was lost gets another in the next pass
    replies:
      audit orders.py (pass 1): *raises
      audit *: *nothing
      refute * (pass 1): { dead: true }
      refute * (pass 2): *confirms
    expect:
      status: rejected
      includes: { passes: 3, findings: [{ outcome: confirmed, line: 3 }] }

  - name: a finding that no refuter judged is unverified
    args: { <<: *args, maxPasses: 1 }
    replies: { audit *: *raises, refute *: { dead: true } }
    expect:
      status: unverified
      includes: { funnel: { raised: 1, confirmed: 0, refuted: 0, unverified: 1 } }

  - name: a large audit asks first, and a no spends nothing
    args: { <<: *args, askAbove: 0 }
    answers: [no]
    expect: { status: unverified, log: { contains: up to 3 agents in 3 passes } }

  - name: no files is unverified
    args: { paths: ["*.rs"] }
    expect: { status: unverified }

  - name: a slip in one of several paths is an error
    args: { paths: [orders.py, ordres.py] }
    expect: { status: failed, error: { contains: No file matches "ordres.py" } }
