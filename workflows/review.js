import { attempt, conclude, dedupe, fence, findingSchema, rank, shape, tieKeeps, trial, verdictSchema } from 'flowrun'
import { findChange } from './lib/change.js'
import { describePaths, sourceFiles } from './lib/files.js'
import { fixEach } from './lib/fixes.js'
import { gate, uncommitted, watchChanges } from './lib/gate.js'
import { mergeByCode } from './lib/merge.js'
import { concludeDenied, concludeEmpty, tally } from './lib/result.js'
import { withOutcome } from './lib/rules.js'
import { listOf } from './lib/shapes.js'
import { count, paragraphs } from './lib/text.js'

export const meta = {
  name: 'review',
  description: 'Review a change or a tree, put each finding to two skeptics, and fix what survives if asked',
  whenToUse: 'Before a merge, when you want faults that someone has tried to refute',
  phases: [
    { title: 'Review', detail: 'One reviewer for each dimension' },
    { title: 'Verify', detail: 'Two skeptics and an examiner for each finding' },
    { title: 'Fix', detail: 'With fix: one fixer for each P0 to P2' },
    { title: 'Gate', detail: 'With fix: run the suite, and commit on green' },
  ],
  args: {
    type: 'object',
    additionalProperties: false,
    properties: {
      paths: {
        type: 'array',
        items: { type: 'string' },
        description: 'Files, folders or globs to review whole. With base, only their part of the change.',
      },
      base: {
        type: 'string',
        minLength: 1,
        description: 'Take the change since this branch or commit. Default: uncommitted work, else the last commit.',
      },
      dimensions: {
        type: 'array',
        items: { type: 'string' },
        minItems: 1,
        default: ['correctness', 'security', 'failure', 'tests'],
        description: 'What to look for, one reviewer each: these, performance, design, or your own words.',
      },
      fix: { type: 'boolean', default: false, description: 'Fix confirmed P0 to P2. Needs the write grant.' },
      test: {
        type: 'string',
        description: 'The command of the suite. Fixes are committed only if it passes. Needs the commit grant.',
      },
      models: {
        type: 'array',
        items: { type: 'string', pattern: '^[^,]+$' },
        default: ['opus', 'inherit'],
        description: 'The models of the skeptics, taken in turn.',
      },
      require: {
        type: 'string',
        enum: ['reading', 'experiment'],
        default: 'reading',
        description: 'With experiment, a verdict that rests only on reading is unverified.',
      },
      timeoutMs: {
        type: 'integer',
        minimum: 1,
        default: 600000,
        description: 'How long the suite, or one run of an experiment, may take.',
      },
      allowEmpty: { type: 'boolean', default: false, description: 'Pass when there is nothing to review.' },
    },
  },
}

const DIMENSIONS = {
  correctness: 'wrong results: logic, boundaries, units, stale state, races, and callers that no longer fit',
  security: 'untrusted input that reaches a query, shell, path or page; missing authorization; leaked secrets',
  failure: 'what happens when something goes wrong: swallowed errors, half-done writes, leaks, endless retries',
  tests: 'behaviour that no test would catch breaking, and tests that were weakened or cannot fail',
  performance: 'work that grows faster than its input, I/O in loops, and memory with no bound',
  design: 'broken interfaces, duplicated or dead code, and names or docs that mislead',
}

const REVIEW = `Review this for the one dimension named below; other reviewers have the rest. Read the code
around each line, and its callers, before you report it. In a change, report what the change causes or
leaves undone, not what was wrong before it. For each fault give the input or state that triggers it.`

const JUDGE = `A reviewer reports a fault. "confirmed" means that the fault is real. Set its severity yourself,
by what it would do to the people who use this software. It is a matter of taste if the code behaves as it
should and able maintainers could differ about it. Reports under "also" are about the same code: confirm if any
of them is real, and say which.`

const ANGLES = {
  code: `Is the code really wrong? Read the line and all that leads to it. Look for the guard, type, caller or
test that makes the fault impossible. Reproduce it if you can.`,
  impact: `Would anyone ever meet it? Find a way from a real entry point, with input and settings that really
occur, and see what the user gets. A fault that nothing can reach, or that is intended, is not real.`,
}

const VERDICT = shape(
  {
    severity: findingSchema.properties.severity,
    taste: { type: 'boolean', description: 'A matter of taste?' },
  },
  verdictSchema,
)

async function findSubject() {
  if (!args.paths?.length || args.base) {
    const paths = args.paths?.length ? args.paths : undefined
    return findChange(args.base, { paths, otherwise: 'Name the files or folders to review.' })
  }
  const files = await sourceFiles(args.paths)
  return { name: describePaths(args.paths), files, text: fence('The files under review', files.join('\n')) }
}

// The skeptics see neither the reviewer's rationale nor its severity, which stands only if they set none.
async function judge({ title, path, line, severity, description, code, also }, index) {
  const judged = await trial(
    { title, path, line, description, code, also },
    {
      ...shared,
      context: paragraphs(subject.text, JUDGE),
      fault: true,
      angles: ANGLES,
      rule: tieKeeps,
      schema: VERDICT,
      label: `finding ${index + 1}`,
    },
  )
  const keepers = rank(withOutcome(judged.votes, 'confirmed'))
  const grade = keepers.length
    ? { severity: keepers[0].severity, taste: keepers.every(cast => cast.taste) }
    : { severity }
  const finding = { title, path, line, description, also, ...grade, ...judged }
  // To wave a serious report through takes both skeptics, as it does to reject it.
  const waived = keepers.length && !blocks(finding) && severity !== 'P3'
  const oneIsMissing = withOutcome(judged.votes, 'unverified').length > 0
  if (!waived || !oneIsMissing) return finding
  const reason = 'One skeptic played it down, and the other gave no vote.'
  return { ...finding, severity, outcome: 'unverified', reason, evidence: [] }
}

const blocks = ({ outcome, severity, taste }) => outcome === 'confirmed' && severity !== 'P3' && !taste

const shared = { models: args.models, require: args.require, test: args.test, experimentMs: args.timeoutMs }

phase('Review')
const subject = await findSubject()
if (!subject.files.length) return concludeEmpty(`Nothing to review in ${subject.name}.`, args.allowEmpty)
const mayCommit = args.fix && Boolean(args.test) && (await flow.need('commit'))
if (args.fix && !(await flow.need('write'))) return concludeDenied('write', 'to fix findings')
// Outside git this throws, and it should before anything is spent.
if (args.fix) await uncommitted()

const suite = args.test && fence("The command of the project's tests", args.test)
const reviews = await Promise.all(
  args.dimensions.map(name =>
    attempt(
      paragraphs(
        subject.text,
        subject.intent,
        suite,
        REVIEW,
        `Your dimension: ${DIMENSIONS[name.toLowerCase()] ?? name}.`,
      ),
      {
        label: `review ${name}`,
        agentType: 'flowrun:finder',
        schema: shape({ findings: listOf(findingSchema) }),
      },
    ),
  ),
)
const lost = args.dimensions.filter((_, index) => !reviews[index])
const raised = reviews.flatMap(review => review?.findings ?? [])

phase('Verify')
const findings = rank(await Promise.all(mergeByCode(raised).map(judge)))

let gated
if (args.fix && findings.some(blocks)) {
  phase('Fix')
  const changes = await watchChanges()
  await fixEach(findings, blocks, changes, shared)
  phase('Gate')
  gated = await gate(findings, changes, { test: args.test, timeoutMs: args.timeoutMs, mayCommit })
} else if (!args.fix) {
  // Nothing is to be done in these, and a dry run gives no estimate if it has not been through every phase.
  phase('Fix')
  phase('Gate')
}

const confirmed = withOutcome(findings, 'confirmed')
const unverified = withOutcome(findings, 'unverified')
const fixed = confirmed.filter(finding => finding.fix?.status === 'FIXED')
const unproven = confirmed.filter(finding => finding.fix?.status === 'UNVERIFIED')
const open = confirmed.filter(finding => blocks(finding) && ![...fixed, ...unproven].includes(finding))
const unlocked = fixed.filter(finding => !finding.fix.test)
const locks = dedupe(fixed.flatMap(finding => finding.fix.test ?? []))
const unsure = lost.length || unverified.length || unproven.length || gated?.outcome === 'unverified'
const mended = fixed.length ? ` ${fixed.length} fixed.` : ''
const result = conclude({
  findings,
  outcome: open.length || gated?.outcome === 'rejected' ? 'rejected' : unsure ? 'unverified' : 'confirmed',
  headline: `${count(findings.length, 'finding')} in ${subject.name}: ${tally(findings)}.${mended}`,
  sections: {
    'To fix': open,
    'Changed, but not shown to be fixed': unproven,
    Fixed: fixed,
    Unverified: unverified,
    'Matters of taste, for the owner': confirmed.filter(finding => finding.taste),
    Nits: confirmed.filter(finding => finding.severity === 'P3' && !finding.taste),
  },
  notes: [
    lost.length && `Not reviewed, since the reviewer was lost: ${lost.join(', ')}.`,
    locks.length && `Tests that lock the fixes: ${locks.join(', ')}.`,
    unlocked.length && `${count(unlocked.length, 'fix has', 'fixes have')} no new test.`,
    gated?.note,
  ],
})
return { ...result, suite: gated?.suite, commit: gated?.commit }
