# These cases need no browser. Those that do are in tests/workflows/test_site_check.py.
cases:
  - name: the grant for a host is asked for first
    args: { pages: ["https://shop.example/"] }
    expect: { status: suspended, error: { contains: web=shop.example } }

  - name: a page that cannot be loaded is unverified, and no agent looks at it
    args: { pages: [missing.html] }
    allow: [web]
    expect:
      status: unverified
      includes: { findings: [{ basis: check, votes: [{ voter: browser, outcome: unverified }] }] }

  - name: no pages is unverified
    args: { pages: [] }
    expect: { status: unverified }
