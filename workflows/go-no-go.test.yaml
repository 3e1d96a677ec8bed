defaults:
  args: { release: Version 1.2.0, checks: [grep -q 1.2.0 VERSION] }
  workspace:
    files: { VERSION: version = 1.2.0 }
  replies:
    auditor *:examiner:
      prompt: { lacks: It holds. }
      result: { reason: The file shows it., outcome: confirmed }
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
      auditor 2:examiner: { result: { reason: They differ., outcome: rejected } }
    expect:
      status: rejected
      includes:
        decision: NO-GO
        summary: { contains: [1 blocker, The notes say 1.1.0.] }
        findings:
          - { outcome: confirmed }
          - { outcome: rejected, basis: reading, evidence: [{ path: VERSION, checked: true }] }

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

  - name: a real counter-example outranks the auditor's approval
    args: { criteria: [Its version is 2.0.0.], checks: ["true"] }
    replies:
      auditor 1:
        tools:
          - name: Experiment
            input: &fails
              command: grep 2.0.0 VERSION
              control: { edits: [{ path: VERSION, old: 1.2.0, new: 2.0.0 }] }
            output: { contains: fails. }
        result: { outcome: confirmed, reason: Near enough., evidence: [], experiment: *fails }
      auditor 1:examiner: &upholds { result: { reason: It is 1.2.0., upheld: [1], outcome: unverified } }
    expect:
      status: rejected
      includes: { decision: NO-GO, findings: [{ basis: check }, { basis: experiment, outcome: rejected }] }

  - name: an experiment that passes does not lift an auditor's blocker
    args: { criteria: [The version and the notes agree.] }
    replies:
      auditor 1:
        tools: *reads
        result:
          outcome: rejected
          reason: There are no notes.
          evidence: *version
          experiment: { <<: *fails, command: grep 1.2.0 VERSION }
      auditor 1:examiner: *upholds
    expect:
      status: unverified
      includes: { decision: NO-GO, summary: { contains: There are no notes. } }

  - name: a lost examiner gives NO-GO
    replies: { "auditor 2:examiner": { dead: true } }
    expect: { status: unverified, includes: { decision: NO-GO } }

  - name: one example that passes is no GO for a whole criterion
    args: { criteria: [The release is ready.] }
    workspace: { files: { VERSION: "2.1.0\n" } }
    replies:
      auditor 1:
        result:
          outcome: confirmed
          reason: One thing works.
          evidence: []
          experiment: { command: grep 2.1.0 VERSION, control: { edits: [{ path: VERSION, old: "2.1", new: "3" }] } }
      auditor 1:examiner: { result: { reason: It is only one thing., upheld: [1], outcome: unverified } }
    expect: { status: unverified, includes: { decision: NO-GO } }
