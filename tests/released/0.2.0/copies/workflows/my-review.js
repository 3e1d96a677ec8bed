/// <reference path="./flowrun.d.ts" />
import { attempt, conclude, dedupe, fence, findingSchema, rank, shape, tieKeeps, trial, verdictSchema } from 'flowrun'
import { unseenNote, unseenSource } from './my-review/lib/change/showing.js'
import { fixEach } from './my-review/lib/fixes.js'
import { gate, uncommitted, watchChanges } from './my-review/lib/gate.js'
import { mergeByCode } from './my-review/lib/merge.js'
import { concludeDenied, concludeEmpty, tally } from './my-review/lib/result.js'
import { applyDismissals, bringBack, carry, combine, recall, remember } from './my-review/lib/review/carrying.js'
import { locator } from './my-review/lib/review/places.js'
import { REWRITTEN, changedPaths, findScope, isReview, misfit, settingsOf, staysOurs, workLeft } from './my-review/lib/review/scope.js'
import { dismissalsAt, readTeamFiles } from './my-review/lib/review/team.js'
import { withOutcome } from './my-review/lib/rules.js'
import { listOf } from './my-review/lib/shapes.js'
import { count, paragraphs, shellWord } from './my-review/lib/text.js'

export const meta = {
  name: 'my-review',
  description: 'Review a change or a tree, put each finding to two skeptics, and fix what survives if asked',
  whenToUse: 'Before a merge, when you want faults that someone has tried to refute',
  phases: [
    { title: 'Review', detail: 'One reviewer for each dimension, and each part of a large change' },
    { title: 'Verify', detail: 'Two skeptics and an examiner for each finding' },
    { title: 'Fix', detail: 'With fix: one fixer for each fault that fails the run' },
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
      since: {
        type: 'object',
        description: 'An earlier result, as @FILE. Only what has changed since is reviewed, and its findings are carried on.',
      },
      failOn: {
        type: 'string',
        enum: ['P0', 'P1', 'P2', 'P3'],
        default: 'P2',
        description: 'The least severity that fails the run.',
      },
      fix: { type: 'boolean', default: false, description: 'Fix the faults that fail the run. Needs the write grant.' },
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

const REVIEW_ALL = REVIEW.replace(/the one dimension.*rest\./, 'all the dimensions named below.')

// A push with a diff of up to this many characters gets one reviewer for all the dimensions.
const SMALL = 2000

const JUDGE = `A reviewer reports a fault. "confirmed" means that the fault is real. Set its severity yourself,
by what it would do to the people who use this software. It is a matter of taste if the code behaves as it
should and able maintainers could differ about it. Reports under "also" are about the same code: confirm if any
of them is real, and say which.`

const AGAIN = `This was reported of an earlier version of the code, which may since have been moved, renamed or
reworded. Follow it: a fault that is now somewhere else is still real.`

const OTHER = {
  type: 'boolean',
  description: 'Is a fault that you confirm a different one from all that the team dismissed, and not one in other words?',
}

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

// The skeptics see neither the reviewer's rationale nor its severity, which stands only if they set none.
async function judge(report, name, text) {
  const { title, path, line, place, severity, description, code, also } = report
  const dismissed = dismissalsAt(report, team.dismissals).map(one => one.title)
  const judged = await trial(
    { title, path, line, description, code, also },
    {
      ...shared,
      context: paragraphs(text, rules, JUDGE, dismissed.length && fence('What the team dismissed on this line', dismissed)),
      fault: true,
      angles: ANGLES,
      rule: tieKeeps,
      schema: dismissed.length ? shape({ other: OTHER }, VERDICT) : VERDICT,
      label: `finding ${name}`,
    },
  )
  const keepers = rank(withOutcome(judged.votes, 'confirmed'))
  const grade = keepers.length
    ? { severity: keepers[0].severity, taste: keepers.every(cast => cast.taste) }
    : { severity }
  // It takes both skeptics to put a report in other words under a dismissal. One that was lost has not.
  const isCovered = judged.votes.every(cast => cast.other === false || cast.outcome === 'rejected')
  const others = isCovered ? [] : dismissed.filter(one => one !== title)
  const finding = { title, path, line, place, description, also, ...grade, ...judged }
  if (others.length) finding.besides = others
  // To wave a serious report through takes both skeptics, as it does to reject it.
  const lowered = bar => severity <= bar && (finding.taste || finding.severity > bar)
  const waived = keepers.length && (lowered('P2') || lowered(args.failOn))
  const oneIsMissing = withOutcome(judged.votes, 'unverified').length > 0
  if (!waived || !oneIsMissing) return finding
  const reason = 'One skeptic played it down, and the other gave no vote.'
  return { ...finding, severity, outcome: 'unverified', reason, evidence: [] }
}

const isOpen = ({ state }) => state !== 'fixed' && state !== 'dismissed'

const fails = finding =>
  finding.outcome === 'confirmed' && isOpen(finding) && finding.severity <= args.failOn && !finding.taste

const describe = name => DIMENSIONS[name.toLowerCase()] ?? name

/** Each reviewer's `name`, its part of the subject as `text`, and its `task`. */
function assign(parts, isRest) {
  const { dimensions } = args
  if (isRest && dimensions.length > 1 && parts.length === 1 && parts[0].diff?.length <= SMALL) {
    const listed = dimensions.map(name => `- ${describe(name)}`).join('\n')
    return [{ name: 'all dimensions', text: parts[0].text, task: paragraphs(REVIEW_ALL, `Your dimensions:\n${listed}`) }]
  }
  return parts.flatMap(({ text, context }, index) =>
    dimensions.map(name => ({
      name: parts.length > 1 ? `${name}, part ${index + 1}` : name,
      text,
      context,
      task: paragraphs(REVIEW, `Your dimension: ${describe(name)}.`),
    })),
  )
}

/** Takes each earlier finding that is still this review's business to `step`, with where it is now. */
async function carryEach(listed, step) {
  const stepped = await Promise.all(
    listed.map(async finding => {
      const now = await follow(finding, carrying.changed)
      if (!paths.includes(now.path) && !staysOurs(args.since, scope, settings, finding.path)) return []
      return { before: finding, after: await step(finding, now, carrying) }
    }),
  )
  return stepped.flat()
}

const shared = { models: args.models, require: args.require, test: args.test, experimentMs: args.timeoutMs }

phase('Review')
const scope = await findScope(args)
const { subject } = scope
const team = await readTeamFiles(scope)
const rules = team.rules && `The team's rules for reviews, which you follow:\n\n${team.rules}`
const settings = settingsOf(scope, args, team.rules)
const unfit = args.since && (await misfit(args.since, scope, settings))
const earlier = args.since && !unfit ? args.since : null
if (!scope.files.length && !scope.unread.length) {
  return { ...concludeEmpty(`Nothing to review in ${subject.name}.`, args.allowEmpty), subject, unseen: [] }
}
const mayCommit = args.fix && Boolean(args.test) && (await flow.need('commit'))
if (args.fix && !(await flow.need('write'))) return concludeDenied('write', 'to fix findings')
// Outside git this throws, and it should before anything is spent.
if (args.fix) await uncommitted()

const work = await workLeft(scope, earlier)
const suite = args.test && fence("The command of the project's tests", args.test)
const reviewers = assign(work.parts, Boolean(earlier))
const reviews = await Promise.all(
  reviewers.map(({ name, text, task }) =>
    attempt(paragraphs(text, scope.intent, suite, rules, task), {
      label: `review ${name}`,
      agentType: 'flowrun:finder',
      schema: shape({ findings: listOf(findingSchema) }),
    }),
  ),
)
const lost = reviewers.filter((_, index) => !reviews[index]).map(({ name }) => name)
// Skeptics get a diff, but read whole files themselves, so that they can cite them.
const raised = reviewers.flatMap(({ text, context = text }, index) =>
  (reviews[index]?.findings ?? []).map(one => ({ ...one, text: context })),
)

phase('Verify')
const paths = scope.files.map(({ path }) => path)
const { locate, follow } = locator(paths)
const recalled = isReview(args.since) && !scope.simulated ? recall(args.since) : { live: [], fixed: [] }
const carrying = {
  changed: unfit === REWRITTEN ? changedPaths(args.since, scope) : earlier && work.changed,
  commit: args.since?.subject?.commit,
  dismissals: team.dismissals,
  judge: report => judge(report, report.id, paragraphs(work.overview, AGAIN)),
  timeoutMs: args.timeoutMs,
}
// Merged under the title of a dismissal, another fault would be dismissed with it.
const repeatsDismissal = report => team.dismissals.some(({ title }) => title === report.title)
const merged = [...Map.groupBy(raised, repeatsDismissal).values()].flatMap(mergeByCode)
const [fresh, ...stepped] = await Promise.all([
  Promise.all(
    merged.map(async (report, index) => {
      const { id, ...where } = await locate(report)
      return { ...(await judge({ ...report, ...where }, index + 1, report.text)), id }
    }),
  ),
  carryEach(recalled.live, carry),
  carryEach(recalled.fixed, bringBack),
])
const carried = stepped.flat()
const findings = rank(combine(carried.flatMap(({ after }) => after ?? []), fresh, fails, team.dismissals))
const lapsed = applyDismissals(findings, team.dismissals)
const current = findings.filter(isOpen)
const gone = findings.filter(({ state }) => state === 'fixed')

let gated
if (args.fix && current.some(fails)) {
  phase('Fix')
  const changes = await watchChanges()
  await fixEach(current, fails, changes, shared)
  phase('Gate')
  gated = await gate(current, changes, { test: args.test, timeoutMs: args.timeoutMs, mayCommit })
} else if (!args.fix) {
  // Nothing is to be done in these, and a dry run gives no estimate if it has not been through every phase.
  phase('Fix')
  phase('Gate')
}

const confirmed = withOutcome(current, 'confirmed')
const unverified = withOutcome(current, 'unverified')
const fixed = confirmed.filter(finding => finding.fix?.status === 'FIXED')
const unproven = confirmed.filter(finding => finding.fix?.status === 'UNVERIFIED')
const open = confirmed.filter(finding => fails(finding) && ![...fixed, ...unproven].includes(finding))
const minor = confirmed.filter(({ severity, taste }) => severity > args.failOn && !taste)
const unlocked = fixed.filter(finding => !finding.fix.test)
const locks = dedupe(fixed.flatMap(finding => finding.fix.test ?? []))
const unsure =
  lost.length || unverified.length || unproven.length || gated?.outcome === 'unverified' || unseenSource(work.unseen).length
// What a fixer has mended is carried on too, since its work may yet be thrown away.
const remembered = remember(findings, carried.map(({ before }) => before))
for (const finding of fixed) finding.state = 'fixed'
const inState = state => findings.filter(finding => finding.state === state && finding.outcome !== 'rejected').length
const counted = (...states) =>
  states.filter(inState).map(state => `${inState(state)} ${state === 'open' ? 'still open' : state}`)
const counts = [tally(findings.filter(isOpen)), ...counted('fixed', 'dismissed')].join(', ')
const news = args.since && counted('new', 'open').join(', ')
const [missed] = unseenSource(work.unseen)
const blocking = [...open, ...unverified, ...unproven]
const result = conclude({
  findings: findings.map(finding => ({ ...finding, place: undefined, besides: undefined, blocks: blocking.includes(finding) })),
  outcome: open.length || gated?.outcome === 'rejected' ? 'rejected' : unsure ? 'unverified' : 'confirmed',
  headline: `${count(findings.length, 'finding')} in ${subject.name}: ${counts}.${news ? ` ${news}.` : ''}`,
  sections: {
    'To fix': open,
    'Changed, but not shown to be fixed': unproven,
    Fixed: [...fixed, ...gone],
    Unverified: unverified,
    'Matters of taste, for the owner': confirmed.filter(finding => finding.taste),
    [`Less severe than ${args.failOn}`]: minor.filter(({ severity }) => severity !== 'P3'),
    Nits: minor.filter(({ severity }) => severity === 'P3'),
  },
  notes: [
    lost.length && `Not reviewed, since the reviewer was lost: ${lost.join(', ')}.`,
    unseenNote(work.unseen),
    missed && `To leave a file out on purpose, ${scope.whole ? 'add' : 'give base and'} -a ${shellWord(`paths=:!${missed}`)}.`,
    unfit && `Everything was reviewed. The earlier result does not fit: ${unfit}.`,
    earlier && `Reviewed only what has changed since the earlier result: ${count(work.changed.length, 'file')}.`,
    lapsed.length && `No longer dismissed, since the code has changed, or the fault is graver or another one: ${lapsed.join(', ')}.`,
    ...team.notes,
    locks.length && `Tests that lock the fixes: ${locks.join(', ')}.`,
    unlocked.length && `${count(unlocked.length, 'fix has', 'fixes have')} no new test.`,
    gated?.note,
  ],
})
const covered = { settings, complete: !lost.length, files: work.files, ...remembered }
return { ...result, subject, unseen: work.unseen, suite: gated?.suite, commit: gated?.commit, covered }
