defaults:
  args: { release: Version 1.2.0, checks: [grep -q 1.2.0 VERSION] }
  workspace:
    files: { VERSION: version = 1.2.0 }
  replies:
    auditor *:
      tools: &reads [{ name: Read, input: { file_path: VERSION } }]
      result:
        outcome: confirmed
        reason: It holds.
        evidence: &version [{ path: VERSION, line: 1, quote: version = 1.2.0 }]

cases:
  - name: every vote gives GO
    expect: { status: completed, includes: { decision: GO } }

  - name: one blocker gives NO-GO and is listed with its evidence
    args: { criteria: [It builds., The notes name the version.] }
    replies:
      auditor 2:
        tools: *reads
        result: { outcome: rejected, reason: The notes say 1.1.0., evidence: *version }
    expect:
      status: rejected
      includes:
        decision: NO-GO
        summary: { contains: [1 blocker, The notes say 1.1.0.] }
        findings: [{ outcome: confirmed }, { outcome: rejected, evidence: [{ path: VERSION, checked: true }] }]

  - name: a dead auditor gives NO-GO
    replies: { auditor 3: { dead: true } }
    expect: { status: unverified, includes: { decision: NO-GO } }

  - name: an approval with no evidence gives NO-GO
    replies:
      auditor 1: { result: { outcome: confirmed, reason: Ship it., evidence: [] } }
    expect: { status: unverified, includes: { decision: NO-GO } }

  - name: a failing check outranks every auditor
    args: { checks: [grep -q 2.0.0 VERSION] }
    expect: { status: rejected, includes: { decision: NO-GO } }
