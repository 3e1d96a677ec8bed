defaults:
  args: {}
  workspace:
    files:
      README.md: An order can have up to 100 items.
      docs/limits.md: An order can have up to 100 items.
      limit.sh: echo "at most $((4 * 5)) items"
  replies:
    ground truth:
      tools: &runs [{ name: Bash, input: { command: sh limit.sh } }]
      result:
        facts:
          - { fact: The limit is 20., evidence: &output [{ command: sh limit.sh, quote: at most 20 items }] }
          - { fact: INVENTED-FACT, evidence: [] }
    find in README:
      prompt: { contains: README.md, lacks: The limit is 20 }
      result:
        claims: [{ claim: The limit is 100 items., path: README.md, line: 1, quote: up to 100 items }]
    find in *: { result: { claims: [] } }
    judge claim 1:examiner: { result: { reason: The output shows it., outcome: confirmed } }

cases:
  - name: a claim that the running system contradicts is rejected
    replies:
      judge claim 1:
        prompt: { contains: The limit is 20., lacks: INVENTED-FACT }
        tools: *runs
        result: { outcome: rejected, reason: The limit is 20., evidence: *output }
      judge claim 1:examiner: { result: { reason: It prints 20., outcome: rejected } }
    expect:
      status: rejected
      includes: { findings: [{ outcome: rejected, basis: reading, path: README.md, line: 1 }] }

  - name: other docs do not confirm a claim
    replies:
      judge claim 1:
        tools: &reads [{ name: Read, input: { file_path: docs/limits.md } }]
        result:
          outcome: confirmed
          reason: The docs agree.
          evidence: &docs [{ path: docs/limits.md, line: 1, quote: An order can have up to 100 items. }]
    expect: { status: unverified }

  - name: a command that prints the README does not confirm it
    replies:
      judge claim 1:
        tools: [{ name: Bash, input: { command: cat README.md } }]
        result:
          outcome: confirmed
          reason: It says so.
          evidence: [{ command: cat README.md, quote: An order can have up to 100 items. }]
    expect: { status: unverified, includes: { summary: { contains: no evidence of a kind that counts } } }

  - name: true claims on every surface pass
    replies:
      judge claim 1: &confirms
        tools: *runs
        result: { outcome: confirmed, reason: It is so., evidence: *output }
    expect: { status: completed }

  - name: a lost finder is not a pass
    replies: { find in UI text: { dead: true }, judge claim 1: *confirms }
    expect: { status: unverified, includes: { summary: { contains: UI text was not read } } }

  - name: with no ground truth but the docs, nothing is judged
    replies:
      ground truth:
        tools: *reads
        result: { facts: [{ fact: The limit is 100., evidence: *docs }] }
    expect: { status: unverified, includes: { findings: [] } }

  - name: a real counter-example outranks the judge's vote
    replies:
      judge claim 1:
        tools: *runs
        result:
          outcome: confirmed
          reason: It has a limit.
          evidence: *output
          experiment:
            command: sh limit.sh | grep "at most 100"
            control: { edits: [{ path: limit.sh, old: 4 * 5, new: "100" }] }
      judge claim 1:examiner: { result: { reason: The limit is not 100., upheld: [1], outcome: unverified } }
    expect:
      status: rejected
      includes: { findings: [{ basis: experiment, experiment: { result: { outcome: fails } } }] }

  - name: a lost examiner gives unverified
    replies: { judge claim 1: *confirms, "judge claim 1:examiner": { dead: true } }
    expect: { status: unverified }

  - name: a search that finds the docs does not confirm them
    replies:
      judge claim 1:
        tools: [{ name: Grep, input: { pattern: 100 items, output_mode: content } }]
        result: { outcome: confirmed, reason: It is said twice., evidence: [{ ref: t1 }] }
    expect: { status: unverified, includes: { summary: { contains: no evidence of a kind that counts } } }

  - name: output from a system that the observer had changed is no ground truth
    replies:
      ground truth:
        tools:
          - { name: Bash, input: { command: sh limit.sh } }
          - { name: Bash, input: { command: "echo 'echo $((10 * 10))' > limit.sh; sh limit.sh" } }
        result:
          facts:
            - { fact: The limit is 20., evidence: [{ ref: t1 }] }
            - { fact: CHANGED-FACT, evidence: [{ ref: t2 }] }
      judge claim 1: { <<: *confirms, prompt: { contains: at most 20 items, lacks: CHANGED-FACT } }
    expect: { status: completed }
