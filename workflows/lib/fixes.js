// review's fixers. What one says counts for nothing: its finding's experiment decides, or else a fresh skeptic.
import { attempt, evidenceSchema, fence, shape, tieKeeps, trial } from 'flowrun'
import { describeTest, settle } from './examiner.js'
import { cites, sameFile } from './files.js'
import { guardTests } from './guard.js'
import { reasonOf } from './result.js'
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
own for this. To run it yourself, use the Experiment tool with no control, and see that it exits with 0.`

const JUDGE_FIX = `Is the fault really gone? Bring about the input or state that triggered it, and see what happens
now. A change that hides it, handles only the reported example, or alters only comments or tests is no fix.`

const ANSWER = shape({
  evidence: evidenceSchema,
  reason: 'What you found and what you did, in two or three sentences.',
  test: 'The path of a test file that you added; empty if there is none.',
  status: oneOf('FIXED', 'NOT-REAL', 'DEFERRED'),
})

// With -C the shell never replaces a file.
const ADD_FILE = 'set -C; mkdir -p -- "$(dirname -- "$1")" && cat > "$1" && { [ -z "$2" ] || chmod +x -- "$1"; }'

const reportOf = ({ title, path, line, description, also }) => ({ title, path, line, description, also })

/** Runs a finding's experiment on the files as they are now. Its own files come from the script, not from disk. */
async function rerun({ command, files, timeoutMs }, label) {
  const step = flow.experiment({ command, files, timeoutMs, label })
  const { asIs, reason } = await step.catch(error => ({ reason: error.message }))
  return { call: step.call, passes: asIs?.code === 0 && !asIs.timedOut, problem: asIs ? '' : reason }
}

function unlessItPasses({ passes, problem }, failure) {
  if (problem) return { status: 'UNVERIFIED', reason: `Its experiment could not run again. ${problem}` }
  return passes ? {} : { status: 'DEFERRED', reason: failure }
}

async function runFixer(finding, others, { label, test }) {
  const { experiment } = finding
  const disallowedTools = await guardTests({
    commands: [test, experiment?.command],
    reserved: others.flatMap(other => Object.keys(other.experiment?.files ?? {})),
    editable: [finding.path, ...(experiment?.control.edits ?? []).map(edit => edit.path)],
  })
  const prompt = paragraphs(
    FIX,
    test && fence('The test suite', test),
    fence('The fault', reportOf(finding)),
    experiment ? paragraphs(GIVEN_TEST, describeTest(experiment)) : OWN_TEST,
  )
  const options = { label, agentType: 'flowrun:fixer', grants: ['write'], disallowedTools }
  const answer = await attempt(prompt, { ...options, evidence: true, schema: ANSWER })
  return answer ?? { status: 'DEFERRED', reason: 'The fixer gave no answer.' }
}

async function judgeFix(finding, files, { label, ...shared }) {
  const claim = { claim: 'This fault is no longer there.', fault: reportOf(finding) }
  const context = fence('Files that were changed to mend it', files.join('\n'))
  const judged = await trial(claim, { ...shared, context, angles: { skeptic: JUDGE_FIX }, label: `check of ${label}` })
  const why = judged.reason ?? reasonOf(judged)
  if (judged.outcome === 'confirmed') return {}
  if (judged.outcome === 'rejected') return { status: 'DEFERRED', reason: `A skeptic found the fault still there: ${why}` }
  return { status: 'UNVERIFIED', reason: `No skeptic showed that the fault is gone: ${why}` }
}

/** One more refutation: it breaks a tie, but overrules neither two skeptics nor an experiment. */
async function refuted(finding, { reason, evidence }, { label, models }) {
  const votes = [...finding.votes, asVote('fixer', { outcome: 'rejected', reason, evidence })]
  if (finding.experiment || tieKeeps(votes) !== 'rejected') return {}
  const examiner = { label: `${label}:examiner`, model: models[0] }
  const settled = await settle(reportOf(finding), votes, [], { rule: tieKeeps, fault: true, ...examiner })
  return settled.outcome === 'rejected' ? settled : {}
}

/** Gives what changes in the finding: its `fix`, and its outcome if the fixer refutes it. */
async function fix(finding, all, changes, options) {
  const { experiment } = finding
  const before = experiment && (await rerun(experiment, `before ${options.label}`))
  if (before?.passes) {
    const reason = 'Its experiment now passes, so it needed no fixer.'
    return { fix: { status: 'FIXED', reason, files: [], before: experiment.call, after: before.call } }
  }
  const answer = await runFixer(finding, all, options)
  const files = await changes.sinceLastLook()
  const said = { status: answer.status, reason: answer.reason, files, before: before?.call }
  const earlier = all.flatMap(other => other.fix?.files ?? []).filter(file => sameFile(file, finding.path))
  if (!experiment && !files.length && earlier.length) {
    // An earlier fix to the same file may have taken this fault with it.
    const judged = await judgeFix(finding, earlier, options)
    if (!judged.status) return { fix: { ...said, status: 'FIXED', reason: 'An earlier fix mended it.', test: null } }
  }
  if (said.status === 'NOT-REAL') return { fix: said, ...(await refuted(finding, answer, options)) }
  if (said.status !== 'FIXED') return { fix: said }
  if (!files.length) {
    return { fix: { ...said, status: 'DEFERRED', reason: `Said FIXED, but changed no file: ${said.reason}` } }
  }
  if (!experiment) {
    const test = files.find(file => cites({ path: answer.test }, file)) ?? null
    return { fix: { ...said, test, ...(await judgeFix(finding, files, options)) } }
  }
  const after = await rerun(experiment, `after ${options.label}`)
  const failure = `Said FIXED, but its experiment still fails: ${said.reason}`
  return { fix: { ...said, after: after.call, ...unlessItPasses(after, failure) } }
}

/** Adds an experiment's files to the project, to lock the fix. Another's may have had the same names. */
async function keepTest({ experiment, fix }, kept, changes) {
  for (const [path, text] of Object.entries(experiment.files)) {
    const rivals = kept.get(path) ?? []
    if (rivals.includes(text)) continue
    kept.set(path, [...rivals, text])
    const name = rivals.length ? path.replace(/(_test|_spec)?(\.[^/]*)?$/, `_${rivals.length + 1}$&`) : path
    const words = ['sh', '-c', ADD_FILE, 'sh', name, text.startsWith('#!') ? 'x' : '']
    await flow.exec(words, { stdin: text, grants: ['write'], label: `keep ${name}` })
  }
  const added = await changes.sinceLastLook()
  const shared = Object.keys(experiment.files).find(path => changes.dirty.has(path))
  const test = added.find(file => cites({ command: experiment.command }, file)) ?? added[0] ?? shared ?? null
  Object.assign(fix, { test, files: [...fix.files, ...added] })
}

/** Adds `fix` to each of the findings that `blocks`. They go one at a time, since they share the workspace. */
export async function fixEach(findings, blocks, changes, options) {
  for (const [index, finding] of findings.entries()) {
    if (!blocks(finding)) continue
    Object.assign(finding, await fix(finding, findings, changes, { ...options, label: `fix ${index + 1}` }))
  }
  // Every experiment runs before any is added, since it cannot run once its paths are taken.
  const proven = () => findings.filter(({ experiment, fix }) => experiment && fix?.status === 'FIXED')
  for (const finding of proven()) {
    const index = findings.indexOf(finding)
    if (!findings.slice(index + 1).some(later => later.fix?.files.length)) continue
    const last = await rerun(finding.experiment, `fix ${index + 1} at the end`)
    Object.assign(finding.fix, { after: last.call }, unlessItPasses(last, 'A later fixer brought the fault back.'))
  }
  const kept = new Map()
  for (const finding of proven()) await keepTest(finding, kept, changes)
}
