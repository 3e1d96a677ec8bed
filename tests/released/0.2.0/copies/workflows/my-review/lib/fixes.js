// review's fixers. What one says counts for nothing until proofs.js has borne it out.
import { attempt, evidenceSchema, fence, shape, tieKeeps } from 'flowrun'
import { describeTest, settle } from './examiner.js'
import { cites } from './files.js'
import { guardTests } from './guard.js'
import { keepTests, proofOf, prove, reportOf, rerun } from './proofs.js'
import { oneOf } from './shapes.js'
import { paragraphs } from './text.js'
import { asVote } from './votes.js'

const FIX = `A review reports the fault below. Reviewers are often wrong, so first see for yourself whether it
is real. Then answer with one of:

- FIXED: you mended the cause, and saw a test that failed because of the fault pass.
- NOT-REAL: the fault does not exist. Cite what shows it, and change nothing.
- DEFERRED: it is real, but mending it takes a decision of the owner's or a far larger change. Say which,
  and change nothing.

Mend this fault and no other. You cannot change the tests that exist, or their settings. Do not stage, commit
or stash: a gate runs the suite and commits after you.`

const OWN_TEST = 'Write the test in a new file, beside the others. A fresh skeptic will then judge your fix.'

const GIVEN_TEST = `The experiment below fails today. It will be run again after you, and must then pass. Its files
are not in the project and you cannot put them there: they are added once it passes, so write no test of your
own for this. To run it yourself, give the Experiment tool its command and files, and see that it exits with 0.
The tool sees your edits, and calls any run with no control inconclusive, which is no failure.`

const ANSWER = shape({
  evidence: evidenceSchema,
  reason: 'What you found and what you did, in two or three sentences.',
  test: 'The path of a test file that you added; empty if you added none.',
  status: oneOf('FIXED', 'NOT-REAL', 'DEFERRED'),
})

const gaveUp = reason => ({ status: 'DEFERRED', reason, files: [] })

/** It works in a worktree, from which no ignored file comes back: a fix must be in what can be committed. */
async function runFixer(finding, all, changes, { label, test }) {
  const experiment = proofOf(finding)
  const disallowedTools = await guardTests({
    commands: [test, experiment?.command],
    reserved: all.flatMap(other => Object.keys(proofOf(other)?.files ?? {})),
    editable: [finding.path, ...(experiment?.control.edits ?? []).map(edit => edit.path)],
  })
  const prompt = paragraphs(
    FIX,
    test && fence('The test suite', test),
    fence('The fault', reportOf(finding)),
    experiment ? paragraphs(GIVEN_TEST, describeTest(experiment)) : OWN_TEST,
  )
  // After a new review the same label can stand for another fault, which must not get this one's work.
  const worktree = await flow.worktree({ key: `${label}: ${finding.path}: ${finding.title}` })
  const options = { label, agentType: 'flowrun:fixer', grants: ['write'], disallowedTools, worktree }
  const answer = await attempt(prompt, { ...options, evidence: true, schema: ANSWER })
  let outcome = { applied: true, files: [] }
  const apply = async () => (outcome = await worktree.apply()).files
  // Only finished work comes into the project.
  const files = answer?.status === 'FIXED' ? await changes.own(apply) : []
  if (!outcome.applied) {
    return gaveUp(`Its work conflicts with ${outcome.conflicts.join(', ')}, and is kept in ${worktree.path}.`)
  }
  await worktree.discard()
  return answer ? { ...answer, files } : gaveUp('The fixer gave no answer.')
}

/** One more refutation: it breaks a tie, but overrules neither two skeptics nor an experiment. */
async function refuted(finding, { reason, evidence }, { label, models }) {
  const votes = [...finding.votes, asVote('fixer', { outcome: 'rejected', reason, evidence })]
  if (finding.experiment || tieKeeps(votes) !== 'rejected') return {}
  const examiner = { label: `${label}:examiner`, model: models[0] }
  const settled = await settle(reportOf(finding), votes, [], { rule: tieKeeps, fault: true, ...examiner })
  return settled.outcome === 'rejected' ? settled : {}
}

/** Gives the `fix` that is claimed and, if the fixer denies the fault, its `denial`. */
async function fix(finding, all, changes, options) {
  const experiment = proofOf(finding)
  const before = experiment && (await rerun(experiment, all, `before ${options.label}`))
  if (before?.passes) {
    const reason = 'Its experiment already passed when its turn came, so it needed no fixer.'
    return { fix: { status: 'FIXED', reason, files: [], before: experiment.call } }
  }
  const answer = await runFixer(finding, all, changes, options)
  const { status, reason, files } = answer
  const said = { status, reason, files, before: before?.call }
  if (status === 'NOT-REAL') return { fix: said, denial: answer }
  if (status !== 'FIXED') return { fix: said }
  if (!files.length) return { fix: { ...said, ...gaveUp(`Said FIXED, but changed no file: ${reason}`) } }
  return { fix: { ...said, test: files.find(file => cites({ path: answer.test }, file)) ?? null } }
}

/** Adds `fix` to each of the findings that `blocks`. */
export async function fixEach(findings, blocks, changes, shared) {
  const open = findings.filter(blocks)
  const optionsOf = finding => ({ ...shared, label: `fix ${findings.indexOf(finding) + 1}` })
  const denials = new Map()
  // One at a time, since each builds on the last.
  for (const finding of open) {
    const { denial, ...done } = await fix(finding, findings, changes, optionsOf(finding))
    Object.assign(finding, done)
    denials.set(finding, denial)
  }
  await changes.look()
  // Only now, since a later fixer may have undone an earlier one's work.
  await Promise.all(
    open.map(async finding => {
      Object.assign(finding.fix, await prove(finding, findings, optionsOf(finding)))
      if (finding.fix.status !== 'NOT-REAL') return
      Object.assign(finding, await refuted(finding, denials.get(finding), optionsOf(finding)))
    }),
  )
  const late = await changes.look()
  for (const { fix } of open.filter(({ fix }) => fix.files.some(file => late.includes(file)))) {
    Object.assign(fix, { status: 'UNVERIFIED', reason: 'Something changed its files while it was being judged.' })
  }
  await keepTests(open, changes)
}
