defaults:
  args: &args
    symptom: Orders of 100 items are refused.
    logs: [orders.log]
    rounds: 1
  workspace:
    files:
      orders.log: "refused: an order of 100 items is over the limit\n"
      limits.conf: "most_items_in_an_order=10\n"
      order.sh: |
        . ./limits.conf
        [ "$1" -le "$most_items_in_an_order" ] || { echo "refused: over the limit"; exit 1; }
  replies:
    investigator *:
      prompt: { contains: orders.log }
      result:
        hypotheses:
          - &limit { title: The limit lost a zero., path: limits.conf, line: 1, severity: P1, mechanism: 100 is more than 10. }
          - &parsing { title: The count is misread., path: order.sh, line: 2, severity: P1, mechanism: It is compared as text. }
    adversary *:
      when: The limit lost a zero.
      prompt: { lacks: The count is misread. }
      tools: &read
        - { name: Read, input: { file_path: limits.conf } }
      result: &survives
        outcome: confirmed
        reason: The limit is 10.
        evidence: &cited [{ path: limits.conf, line: 1, quote: most_items_in_an_order=10 }]
    adversary*:
      tools: *read
      result: { <<: *survives, outcome: rejected, reason: It is compared as a number. }
    assessor *:
      prompt: { lacks: The limit is 10. }
      tools: *read
      result: &assessed
        reproduced: &yes { yes: true, reason: Seen., evidence: *cited }
        chain: *yes
        whole: *yes
        rivals: *yes
        reproduction: sh order.sh 100
        files: {}
        fix: [{ path: limits.conf, old: "=10", new: "=100" }]
    examiner *:
      prompt: { contains: [Orders of 100 items are refused.], lacks: [Seen., The limit is 10.] }
      result: { reason: It is refused until the limit is raised., upheld: [1], outcome: confirmed }
    draft*:
      when: is not known
      result: { note: Look at the limit next. }
    drafter:
      prompt: { contains: 100 is more than 10., lacks: [adversary, assessor, hypothes, Passed, misread] }
      result: { explanation: The limit is 10 where 100 was meant., remedy: Set it to 100. }

cases:
  - name: a cause that is reproduced and that its fix removes is reported, and nothing is changed
    args: { <<: *args, rounds: 3 }
    expect:
      status: completed
      includes:
        summary:
          contains: ["limits.conf:1", The limit is 10 where 100 was meant., sh order.sh 100]
          lacks: [adversary, assessor, hypothes, round, misread]
        findings:
          - outcome: confirmed
            score: 5
            basis: experiment
            reproduction: sh order.sh 100
            fix: { contains: +most_items_in_an_order=100 }
            experiment: { command: sh order.sh 100, result: { outcome: fails } }
          - { outcome: rejected, basis: reading }
      changed: []

  - name: the next round is told what was disproved
    args: { <<: *args, rounds: 2 }
    replies:
      investigator 1:
        result: { hypotheses: [*parsing] }
      investigator 2:
        prompt: { contains: "Disproved: It is compared as a number." }
        result: { hypotheses: [*parsing, *limit] }
    expect:
      status: completed
      includes:
        findings: [{ outcome: rejected }, { outcome: confirmed }]

  - name: a fix that leaves the symptom outranks the assessor
    replies:
      assessor *:
        tools: *read
        result: { <<: *assessed, fix: [{ path: limits.conf, old: "=10", new: "=20" }] }
    expect:
      status: unverified
      includes:
        summary: { contains: [ran out after 1 round, still there after the fix, Look at the limit next.] }

  - name: the user's reproduction outranks the assessor's
    args: { <<: *args, reproduce: sh order.sh 5 }
    expect:
      status: unverified
      includes:
        summary: { contains: The reproduction does not fail. }

  - name: a yes with an invented citation does not score
    replies:
      assessor *:
        tools: *read
        result:
          <<: *assessed
          chain: &invented { yes: true, reason: Seen., evidence: [{ path: order.sh, line: 9, quote: the limit is hard coded }] }
          rivals: *invented
    expect:
      status: unverified
      includes:
        findings: [{ score: 3, passes: { chain: false, rivals: false } }, { outcome: rejected }]

  - name: dead adversaries let nothing through
    replies:
      adversary *: { dead: true }
    expect:
      status: unverified
      includes:
        findings: [{ outcome: unverified }, { outcome: unverified }]

  - name: a dead assessor confirms nothing
    replies:
      assessor *: { dead: true }
    expect:
      status: unverified

  - name: a reproduction that no fix flips is not confirmed
    replies:
      assessor *:
        tools: *read
        result: { <<: *assessed, reproduction: exit 1, fix: [] }
    expect:
      status: unverified
      includes:
        findings: [{ score: 3, basis: reading, reproduction: null, fix: null }, { outcome: rejected }]

  - name: a fix that cannot be applied is not confirmed, whatever the threshold
    args: { <<: *args, threshold: 1 }
    replies:
      assessor *:
        tools: *read
        result: { <<: *assessed, fix: [{ path: limits.conf, old: no such text, new: "" }] }
    expect:
      status: unverified
      includes:
        summary: { contains: could not be applied }

  - name: the user's reproduction counts with no fix, and then the cause rests on reading
    args: { <<: *args, reproduce: sh order.sh 100 }
    replies:
      assessor *:
        tools: *read
        result: { <<: *assessed, fix: [] }
    expect:
      status: completed
      includes:
        findings: [{ score: 4, basis: reading, reproduction: sh order.sh 100, fix: null }, { outcome: rejected }]

  - name: a reproduction may bring files, and the report shows them
    replies:
      assessor *:
        tools: [{ name: Grep, input: { pattern: most_items, output_mode: files_with_matches } }]
        result:
          reproduced: &found { yes: true, reason: Seen., evidence: [{ ref: t1 }, { ref: t1, quote: limits.conf }] }
          chain: *found
          whole: *found
          rivals: *found
          reproduction: sh tests/big.sh
          files: { tests/big.sh: "sh order.sh '100'\n" }
          fix: [{ path: limits.conf, old: "=10", new: "=100" }]
    expect:
      status: completed
      includes:
        summary: { contains: ["> './tests/big.sh'", sh tests/big.sh], lacks: undefined }
      changed: []

  - name: a flip that the examiner does not uphold is not confirmed
    replies:
      assessor *:
        tools: *read
        result: { <<: *assessed, reproduction: grep -q =100 limits.conf }
      examiner *: { result: { reason: It never places an order., upheld: [], outcome: confirmed } }
    expect:
      status: unverified
      includes:
        findings: [{ score: 3, basis: reading, fix: null, reason: { contains: never places } }, { outcome: rejected }]

  - name: a lost examiner confirms nothing
    args: { <<: *args, threshold: 3 }
    replies:
      examiner *: { dead: true }
    expect:
      status: unverified

  - name: output from a project that the assessor had changed does not score
    replies:
      assessor *:
        tools:
          - { name: Read, input: { file_path: limits.conf } }
          - { name: Bash, input: { command: "echo 'echo $((6 * 7))' > order.sh; sh order.sh" } }
        result: { <<: *assessed, chain: &changed { yes: true, reason: Seen., evidence: [{ ref: t2 }] }, whole: *changed }
    expect:
      status: unverified
      includes:
        findings: [{ score: 3, passes: { chain: false, whole: false } }, { outcome: rejected }]
