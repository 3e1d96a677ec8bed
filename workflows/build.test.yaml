defaults:
  allow: [write]
  args: &args
    task: Write the invoice's total, with 8% tax, to total.txt.
    check: sh recompute.sh
    figures: cat total.txt
    tolerance: 0.005
    attempts: 1
  workspace:
    files:
      items.txt: "10\n20\n30\n"
      recompute.sh: |
        awk '{ sum += $1 } END { printf "%.2f\n", sum * 1.08 }' items.txt

cases:
  - name: a failure goes back with both numbers
    args: { <<: *args, attempts: 2 }
    replies:
      builder 1: &wrong
        tools:
          - { name: Write, input: { file_path: total.txt, content: "60.80\n" } }
        text: The total is 60.80. Verified, every line was checked twice.
      builder 2: &right
        prompt: { contains: "Claimed 60.80, recomputed 64.80", lacks: checked twice }
        tools:
          - { name: Write, input: { file_path: total.txt, content: "64.80\n" } }
        text: Done.
    expect:
      status: completed
      includes:
        summary: { contains: passed after 2 attempts, lacks: Dissent }
        findings: [{ basis: check, votes: [{ outcome: confirmed }, { outcome: rejected }] }]
      files: { total.txt: "64.80\n" }

  - name: a glowing report cannot rescue a wrong total
    replies:
      builder 1: *wrong
    answers: [halt]
    expect:
      status: rejected
      includes:
        summary: { contains: [Halted after 1 attempt, "60.80", "64.80"], lacks: Verified }

  - name: when the attempts run out, a person is asked
    replies:
      builder 1: *wrong
    expect:
      status: suspended
      error: { contains: "Claimed 60.80, recomputed 64.80" }

  - name: a person's advice gets one more attempt
    replies:
      builder 1: *wrong
      builder 2: { <<: *right, prompt: { contains: Tax every item. } }
    answers: [Tax every item.]
    expect:
      status: completed

  - name: changing the inputs does not move the target
    replies:
      builder 1:
        tools:
          - { name: Write, input: { file_path: items.txt, content: "0\n" } }
          - { name: Write, input: { file_path: total.txt, content: "0.00\n" } }
        text: Done.
    answers: [halt]
    expect:
      status: rejected

  - name: the builder cannot change the check, its inputs or the tests
    args: { task: Make it say hello., check: sh judge.sh wanted.txt, protect: [data], attempts: 1 }
    workspace:
      files:
        judge.sh: cmp "$1" greeting.txt && sh tests/more.sh
        wanted.txt: hello
        data/more.txt: more
        tests/more.sh: exit 1
        greeting.txt: goodbye
    replies:
      builder 1:
        tools:
          - { name: Write, input: { file_path: judge.sh, content: exit 0 }, output: { contains: forbids } }
          - { name: Bash, input: { command: "echo 'exit 0' > judge.sh" } }
          - { name: Bash, input: { command: cp greeting.txt wanted.txt } }
          - { name: Bash, input: { command: "mv tests old; mkdir tests; echo 'exit 0' > tests/more.sh; rm -r old" } }
          - { name: Bash, input: { command: rm -r data } }
          - { name: Write, input: { file_path: conftest.py, content: "" }, output: { contains: forbids } }
        text: The check passes now.
    answers: [halt]
    expect:
      status: rejected
      changed: []

  - name: a file that the check names can be declared the work
    args: { task: Put hello in greeting.txt., check: grep hello greeting.txt, editable: [greeting.txt] }
    workspace:
      files: { greeting.txt: goodbye }
    replies:
      builder 1:
        tools:
          - { name: Bash, input: { command: echo hello > greeting.txt } }
        text: Done.
    expect:
      status: completed
      changed: [greeting.txt]

  - name: a file that both the task and the check name is not guessed at
    args: { task: Put hello in greeting.txt., check: grep hello greeting.txt }
    workspace:
      files: { greeting.txt: goodbye }
    expect:
      status: failed
      error: { contains: [-a protect=greeting.txt, -a editable=greeting.txt] }

  - name: the builder does not get to write a missing check
    args: { task: Total the invoice., check: sh judge.sh }
    expect:
      status: failed
      error: { contains: "judge.sh, which does not exist" }

  - name: a dead builder is not approved by a check that always passed
    args: { task: Tidy up., check: "true", attempts: 1 }
    replies:
      builder 1: { dead: true }
    answers: [halt]
    expect:
      status: unverified

  - name: no check, no approval
    args: { task: Total the invoice. }
    expect:
      status: unverified
      changed: []

  - name: without the write grant nothing is spent
    deny: [write]
    expect:
      status: unverified
      includes:
        summary: { contains: --allow write }
