defaults:
  args: { question: "How long is the bridge?", angles: [official records] }
  allow: [web]
  pages:
    https://county.example/survey: The bridge is 84 metres long.
  replies:
    search angle 1:
      result:
        claims:
          - { claim: The bridge is 84 metres long., url: "https://blog.example/never-opened" }
          - { claim: The bridge is 48 metres long., url: "https://blog.example/never-opened" }
    claim 1:*:
      tools: &opens [{ name: WebFetch, input: { url: "https://county.example/survey" } }]
      result:
        outcome: confirmed
        reason: The survey says so.
        evidence: &survey [{ url: "https://county.example/survey", quote: The bridge is 84 metres long. }]
    claim 2:*:
      tools: *opens
      result: { outcome: rejected, reason: It is 84., evidence: *survey }
    write report:
      result:
        paragraphs:
          - { text: "It is 84 metres long. See [this](https://invented.example/page).", sources: [1, 7] }

cases:
  - name: the report cites only pages that were opened
    expect:
      status: completed
      includes:
        sources: [https://county.example/survey]
        findings: [{ outcome: confirmed, basis: reading }, { outcome: rejected }]
        summary:
          contains: ["(source 1)", "1. <https://county.example/survey>"]
          lacks: [invented.example, blog.example]

  - name: skeptics who cite a page that they never opened confirm nothing
    replies:
      claim 1:*:
        result: { outcome: confirmed, reason: I remember it., evidence: *survey }
    expect: { status: unverified, includes: { sources: [] } }

  - name: a page that was opened but not quoted confirms nothing
    replies:
      claim 1:*:
        tools: *opens
        result: { outcome: confirmed, reason: I opened it., evidence: [{ ref: t1 }] }
    expect: { status: unverified, includes: { sources: [] } }

  - name: only quoted pages are sources
    pages:
      https://county.example/survey: The bridge is 84 metres long.
      https://county.example/weather: It rains.
    replies:
      claim 1:*:
        tools:
          - { name: WebFetch, input: { url: "https://county.example/survey" } }
          - { name: WebFetch, input: { url: "https://county.example/weather" } }
        result: { outcome: confirmed, reason: It says so., evidence: [{ ref: t1, quote: 84 metres }, { ref: t2 }] }
    expect: { status: completed, includes: { sources: [https://county.example/survey] } }

  - name: dissent is shown without its addresses
    replies:
      claim 1:contrary:
        tools: *opens
        result: { outcome: rejected, reason: "See https://invented.example/other.", evidence: *survey }
    expect:
      status: completed
      includes: { summary: { contains: contrary said rejected, lacks: invented.example } }

  - name: a lost researcher leaves the answer unverified
    args: { question: "How long is the bridge?", angles: [official records, critics], maxClaims: 1 }
    replies: { search angle 2: { dead: true } }
    expect:
      status: unverified
      includes: { summary: { contains: ["researcher was lost: critics", 1 further claim] } }

  - name: a lost writer loses no verdict
    replies: { write report: { dead: true } }
    expect:
      status: unverified
      includes: { findings: [{ outcome: confirmed }, { outcome: rejected }] }

  - name: with the web denied nothing is spent
    allow: []
    deny: [web]
    expect: { status: unverified, includes: { summary: { contains: --allow web }, findings: [] } }
