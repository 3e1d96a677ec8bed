defaults:
  args: { draft: draft.md }
  allow: [web]
  workspace:
    files:
      draft.md: |
        # The bridge

        The bridge is 84 metres long.
  pages:
    https://town.example/bridge: The bridge is 84 metres long.
    https://town.example/news: The bridge is 84 metres long.
    https://county.example/survey: The bridge is 84 metres long.
  replies:
    extract claims:
      result:
        claims:
          - &length { claim: The bridge is 84 metres long., kind: number, passage: The bridge is 84 metres long. }

cases:
  - name: a number with two sources is verified
    args: { draft: The bridge is 84 metres long. }
    replies:
      check batch 1:
        tools: &opens
          - { name: WebFetch, input: { url: "https://town.example/bridge" } }
          - { name: WebFetch, input: { url: "https://town.example/news" } }
          - { name: WebFetch, input: { url: "https://county.example/survey" } }
        result:
          results:
            - &verified
              id: 1
              status: VERIFIED
              reason: Both say 84.
              searches: []
              replacement: ""
              question: ""
              evidence:
                - &town { url: "https://town.example/bridge", quote: The bridge is 84 metres long. }
                - { url: "https://county.example/survey", quote: The bridge is 84 metres long. }
    expect: { status: completed, includes: { findings: [{ status: VERIFIED, basis: reading }] } }

  - name: pages that are cited by tool call count if they are quoted
    replies:
      check batch 1:
        tools: *opens
        result:
          results: [{ <<: *verified, evidence: [{ ref: t1, quote: 84 metres }, { ref: t3, quote: 84 metres }] }]
    expect: { status: completed }

  - name: a page that was only opened is no source
    replies:
      check batch 1:
        tools: *opens
        result:
          results: [{ <<: *verified, evidence: [{ ref: t1, quote: 84 metres }, { ref: t3 }] }]
    expect: { status: unverified, includes: { summary: { contains: needs two sources } } }

  - name: a list of files contradicts nothing
    replies:
      check batch 1:
        tools: [{ name: Glob, input: { pattern: "*.md" } }]
        result:
          results:
            - { <<: *verified, status: CONTRADICTED, replacement: It is 48., evidence: [{ ref: t1, quote: draft.md }] }
    expect: { status: unverified }

  - name: two pages of one site are one source
    replies:
      check batch 1:
        tools: *opens
        result:
          results: [{ <<: *verified, evidence: [*town, { <<: *town, url: "https://town.example/news" }] }]
    expect:
      status: unverified
      includes: { summary: { contains: a number needs two sources } }

  - name: one file under two spellings is one source
    workspace:
      files: { draft.md: The bridge is 84 metres long., survey.txt: The bridge is 84 metres long. }
    replies:
      check batch 1:
        tools: [{ name: Read, input: { file_path: survey.txt } }]
        result:
          results:
            - <<: *verified
              evidence:
                - { path: survey.txt, line: 1, quote: The bridge is 84 metres long. }
                - { path: ./survey.txt, line: 1, quote: The bridge is 84 metres long. }
    expect:
      status: unverified
      includes: { summary: { contains: a number needs two sources } }

  - name: the author's own sites verify nothing
    args: { draft: draft.md, author: "The council, www.town.example, https://county.example/" }
    replies:
      check batch 1: { tools: *opens, result: { results: [*verified] } }
    expect:
      status: unverified
      includes: { summary: { contains: only the author's own sites } }

  - name: a contradicted claim has its line and replacement text
    replies:
      check batch 1:
        tools: *opens
        result:
          results: [{ <<: *verified, status: CONTRADICTED, replacement: The bridge is 48 metres long. }]
    expect:
      status: rejected
      includes:
        findings: [{ status: CONTRADICTED, path: draft.md, line: 3, replacement: The bridge is 48 metres long. }]

  - name: the draft cannot verify itself
    replies:
      check batch 1:
        tools: [{ name: Read, input: { file_path: draft.md } }]
        result:
          results: [{ <<: *verified, evidence: [{ path: draft.md, line: 3, quote: The bridge is 84 metres long. }] }]
    expect: { status: unverified, includes: { findings: [{ status: UNVERIFIABLE }] } }

  - name: each kind of claim is held to its rule
    replies:
      extract claims:
        result:
          claims:
            - { <<: *length, kind: experience, claim: I measured it. }
            - { <<: *length, kind: superlative, claim: It is the longest. }
            - { <<: *length, kind: url, claim: "https://town.example/gone gives its length." }
            - { <<: *length, kind: url, claim: "Its length is at https://town.example/news." }
            - { <<: *length, kind: url, claim: "Its length is at https://town.example/bridge." }
            - { <<: *length, kind: other, claim: The checker skips this one. }
      check batch 1:
        tools: *opens
        result:
          results:
            - *verified
            - { <<: *verified, id: 2 }
            - { <<: *verified, id: 3 }
            - { <<: *verified, id: 4 }
            - { <<: *verified, id: 5 }
    expect:
      status: unverified
      includes:
        findings:
          - { outcome: unverified, votes: [{ reason: { contains: own experience } }] }
          - { outcome: unverified, votes: [{ reason: { contains: counter-examples } }] }
          - { outcome: unverified, votes: [{ reason: { contains: does not load } }] }
          - { outcome: unverified, votes: [{ reason: { contains: is not quoted } }] }
          - { outcome: confirmed }
          - { outcome: unverified, question: { contains: source } }

  - name: the fact-checker can neither write nor run anything
    allow: [web, write]
    replies:
      check batch 1:
        tools:
          - { name: Bash, input: { command: touch made } }
          - { name: Write, input: { file_path: draft.md, content: Rewritten. } }
        result:
          results:
            - { <<: *verified, status: UNVERIFIABLE, question: "Who measured it?", searches: [bridge], evidence: [] }
    expect:
      status: unverified
      changed: []
      includes: { findings: [{ question: "Who measured it?", searches: [bridge] }] }

  - name: a dead fact-checker verifies nothing
    replies: { check batch 1: { dead: true } }
    expect: { status: unverified }

  - name: with the web denied it goes on with the workspace alone
    allow: []
    deny: [web]
    replies:
      check batch 1: { prompt: { contains: The web is closed }, result: { results: [] } }
    expect: { status: unverified, includes: { summary: { contains: only files in the workspace } } }
