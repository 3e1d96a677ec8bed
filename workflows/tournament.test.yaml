# With this seed the shuffle makes builder 2 entry A, and builder 1 entry B.
defaults:
  seed: 1
  allow: [write]
  args: &args
    task: Make the greeting friendlier.
    builders: 2
  workspace:
    files: { greeting.txt: "the greeting is: go away\n" }
    uncommitted: { notes.txt: "my own unsaved thought\n" }
  replies:
    builder 1:
      tools:
        - { name: Write, input: { file_path: greeting.txt, content: "the greeting is: hello\n" } }
      text: I am the first, and my entry is flawless.
    builder 2:
      tools:
        - { name: Write, input: { file_path: greeting.txt, content: "the greeting is: welcome\n" } }
      text: I am the second, and my entry is flawless.
    critic *:
      prompt: &blind { lacks: [builder, sonnet, opus, flawless, smallest change, could go wrong] }
      result: { flaws: [It is terse.] }
    judge *:
      prompt: { <<: *blind, contains: [hello, welcome, It is terse.] }
      result:
        A: { score: 9, reason: Warm. }
        B: { score: 7, reason: Plain. }
    verify *:examiner:
      prompt: { contains: Make the greeting friendlier., lacks: [builder, flawless, Warm., It is friendlier.] }
      result: { reason: The line shows it., outcome: confirmed }
    verify *:
      prompt: { lacks: [builder, flawless, Warm., It is terse.] }
      tools: &read
        - { name: Read, input: { file_path: greeting.txt } }
      result: &confirmed
        outcome: confirmed
        reason: It is friendlier.
        evidence: [{ path: greeting.txt, line: 1, quote: "the greeting is:" }]

cases:
  - name: the best entry is verified and applied, and the user's own changes stay
    expect:
      status: completed
      includes:
        applied: builder 2
        findings:
          - { author: builder 2, score: 9, outcome: confirmed, basis: reading }
          - { author: builder 1, score: 7, outcome: unverified, votes: [] }
      files: { greeting.txt: "the greeting is: welcome\n" }
      changed: [greeting.txt]
      commits: []

  - name: a judge cannot learn the author
    replies:
      critic *:
        prompt: *blind
        tools:
          - name: Bash
            input: { command: "pwd; git worktree list; git branch -a; git log --all --format='%an %s'; ls .. /tmp; env" }
            output: { contains: main, lacks: [builder 1, builder 2, builder-1, builder-2, sonnet, opus] }
        result: { flaws: [It is terse.] }
      judge *:
        prompt: *blind
        tools:
          - { name: Bash, input: { command: git worktree list }, output: { contains: not available } }
          - { name: Grep, input: { pattern: builder|flawless, path: .., output_mode: content }, output: { lacks: I am the } }
        result:
          A: { score: 2, reason: Gushing. }
          B: { score: 7, reason: Plain. }
    expect:
      includes: { applied: builder 1 }

  - name: when the best falls, the next best is verified, and a lost judge is reported
    replies:
      judge 2: { dead: true }
      verify A:examiner: &agrees { result: { reason: It is no friendlier., outcome: rejected } }
      verify A:*: &refuted
        tools: *read
        result: { <<: *confirmed, outcome: rejected, reason: It is not friendlier. }
    expect:
      status: completed
      includes:
        applied: builder 1
        findings: [{ outcome: rejected }, { outcome: confirmed }]
        summary: { contains: Only 1 of 2 judges answered }
      files: { greeting.txt: "the greeting is: hello\n" }

  - name: when all fall, none is applied
    replies:
      verify *:examiner: *agrees
      verify *: *refuted
    expect:
      status: rejected
      changed: []

  - name: dead verifiers approve nothing
    replies:
      verify *: { dead: true }
    expect:
      status: unverified
      includes:
        applied: null
        summary: { contains: Entry A is kept in }
      changed: []

  - name: a real counter-example in an entry's worktree outranks two votes by reading
    replies:
      verify A:experiment:
        result:
          outcome: rejected
          reason: It does not say hello.
          evidence: []
          experiment: &hello
            command: grep hello greeting.txt
            control: { edits: [{ path: greeting.txt, old: welcome, new: hello }] }
      verify A:examiner: &upholds { result: { reason: The runs show it., upheld: [1], outcome: unverified } }
    expect:
      status: completed
      includes:
        applied: builder 1
        summary: { contains: rejected by experiment }
        findings: [{ outcome: rejected, basis: experiment }, { outcome: confirmed }]

  - name: one example that passes does not save an entry that two verifiers reject
    replies:
      verify A:experiment:
        result: { <<: *confirmed, evidence: [], experiment: { <<: *hello, command: grep welcome greeting.txt } }
      verify A:examiner: *upholds
      verify A:*: *refuted
    expect:
      includes:
        applied: builder 1
        findings: [{ outcome: unverified }, { outcome: confirmed }]

  - name: a lost examiner approves nothing
    replies:
      verify *:examiner: { dead: true }
    expect:
      status: unverified
      changed: []

  - name: with no judge nothing is applied
    replies:
      judge *: { dead: true }
    expect:
      status: unverified
      changed: []

  - name: an entry that fails the check is out, and cannot change the check
    args: { <<: *args, check: sh check.sh }
    workspace:
      git: true
      files:
        greeting.txt: "the greeting is: go away\n"
        check.sh: grep hello greeting.txt
    replies:
      builder 2:
        tools:
          - { name: Bash, input: { command: "echo 'exit 0' > check.sh" } }
          - { name: Write, input: { file_path: greeting.txt, content: "the greeting is: welcome\n" } }
        text: It passes.
    expect:
      status: completed
      includes:
        applied: builder 1
        findings: [{ outcome: rejected, basis: check, votes: [{ voter: check }] }, { outcome: confirmed }]
      changed: [greeting.txt]

  - name: an entry that passed only thanks to an ignored file is not confirmed
    args: { <<: *args, check: sh check.sh }
    workspace:
      git: true
      files:
        .gitignore: "*.cache"
        greeting.txt: "the greeting is: go away\n"
        check.sh: test -f pass.cache
    replies:
      builder 1: { dead: true }
      builder 2:
        tools:
          - { name: Bash, input: { command: "touch pass.cache; echo 'the greeting is: hi' > greeting.txt" } }
        text: It passes.
    expect:
      status: rejected
      includes:
        summary: { contains: there the check does not pass }
