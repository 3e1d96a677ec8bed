import { attempt, blind, check, conclude, escapeMarkdown, fence, majority, shape, trial } from 'flowrun'
import { needingVotes } from './lib/approval.js'
import { guard } from './lib/guard.js'
import { land } from './lib/landing.js'
import { abstention, decide } from './lib/votes.js'
import { concludeDenied, reasonOf } from './lib/result.js'
import { listOf } from './lib/shapes.js'
import { count, paragraphs } from './lib/text.js'

export const meta = {
  name: 'tournament',
  description: 'Several builders attempt one task, judges rank them blind, and the best that survives is applied',
  whenToUse: 'When a task has several plausible solutions and a wrong one is costly',
  phases: [
    { title: 'Build', detail: 'Each builder in a worktree of its own' },
    { title: 'Judge', detail: 'A critic for each entry, then judges on two models' },
    { title: 'Verify', detail: 'Three verifiers and an examiner for the best entry, then for the next' },
    { title: 'Apply', detail: 'One survivor, or none' },
  ],
  args: {
    type: 'object',
    additionalProperties: false,
    required: ['task'],
    properties: {
      task: { type: 'string', minLength: 1, description: 'What to build. The workspace must be in a git repository.' },
      check: { type: 'string', description: 'A command that an entry must pass, whatever the judges think of it.' },
      builders: { type: 'integer', minimum: 2, maximum: 12, default: 3, description: 'How many builders compete.' },
      models: {
        type: 'array',
        items: { type: 'string', pattern: '^[^,]+$' },
        minItems: 2,
        default: ['sonnet', 'opus'],
        description: 'One judge sits for each of these models. Builders and verifiers take them in turn.',
      },
      protect: {
        type: 'array',
        items: { type: 'string', pattern: '^[^,]+$' },
        description:
          "More paths that builders cannot change, such as the check's inputs. Tests and what the check names are protected already.",
      },
      editable: {
        type: 'array',
        items: { type: 'string', pattern: '^[^,]+$' },
        description: 'Paths that the check names, but that are the work.',
      },
      timeoutMs: { type: 'integer', minimum: 1, default: 600000, description: 'How long one command may take.' },
    },
  },
}

const SHOWN = 40_000

// Builders with one prompt make one mistake three times.
const APPROACHES = [
  'Find the smallest change that does the whole task.',
  'List the ways in which it could go wrong, such as empty input, boundaries and errors, and build for those.',
  'Study how this project already solves such problems, and reuse what it has.',
]

const BUILD = `Others attempt the same task, and one change will be kept. Judges see only your diff, with no name on
it. So do not sign it, and put nothing in it about yourself or your approach.`

const CRITIQUE = `Your working folder has the change below applied. List what is wrong with it: what the task asks for
and it does not do, inputs for which it gives a wrong result, and what it breaks. Run it where you can. For each
flaw give the input and what happens, so that a judge can check it. Do not praise it, and do not mend it.`

const JUDGE = `Score each entry from 0 to 10: 0 to 3 if it is wrong or breaks something, 4 to 6 if it leaves part of
the task undone, 7 to 10 if it does all of it. Give two entries one score only if you cannot choose between them.`

const ANGLES = {
  task: `Take the task apart into each thing that it asks for, and find the one that this change does not do, or
does only for the inputs that the tests happen to use.`,
  experiment: `Run it. Use the project's tests, then inputs of your own: empty, huge, malformed, on a boundary.
Work out what each should give before you look at what it gives.`,
  regression: `Find what worked before and no longer does. Follow every caller of what the diff touches, and
look for changes that the task did not ask for.`,
}

const task = `The task:\n${args.task}`
const notes = []

function show({ label, diff }) {
  const cut = diff.length > SHOWN && `The diff is cut short here, after ${SHOWN} of its ${diff.length} characters.`
  return paragraphs(fence(`The diff of entry ${label}`, diff.slice(0, SHOWN)), cut)
}

/** An entry that comes back with an outcome is out. */
async function build({ label, item: { author, model, approach } }, { options, notice }) {
  const tree = await flow.worktree({ key: author })
  const prompt = paragraphs(task, args.check && fence('The check', args.check), notice, BUILD, approach)
  const done = await attempt(prompt, { ...options, label: author, agentType: 'flowrun:builder', model, worktree: tree })
  const entry = { label, author, model, tree, diff: await tree.diff(), basis: 'reading', votes: [] }
  if (done === null) return { ...entry, ...decide([abstention('builder', 'The builder gave no answer.')]) }
  if (!entry.diff.trim()) return { ...entry, ...decide([abstention('builder', 'The builder changed nothing.')]) }
  if (!args.check) return entry
  const run = await check(args.check, { worktree: tree, timeoutMs: args.timeoutMs })
  return run.outcome === 'confirmed' ? { ...entry, votes: [run] } : { ...entry, ...decide([run]), basis: 'check' }
}

async function criticise(entry) {
  const critique = await attempt(paragraphs(task, CRITIQUE, show(entry)), {
    label: `critic ${entry.label}`,
    agentType: 'flowrun:finder',
    worktree: entry.tree,
    schema: shape({ flaws: listOf({ type: 'string' }) }),
  })
  const points = critique
    ? critique.flaws.join('\n') || 'None.'
    : 'This entry had no critic, so be its critic yourself.'
  return paragraphs(show(entry), fence(`A critic's unverified points on entry ${entry.label}`, points))
}

/** Scores the entries, and gives them best first; none if no judge answered. */
async function ranked(entries) {
  if (entries.length < 2) return entries
  const shown = await Promise.all(entries.map(criticise))
  const mark = shape({ reason: 'What decided its score.', score: { type: 'integer', minimum: 0, maximum: 10 } })
  const schema = shape(Object.fromEntries(entries.map(({ label }) => [label, mark])))
  const judge = (model, index) => {
    // Judges favour what they read first, so every other one reads from the end.
    const prompt = paragraphs(task, JUDGE, ...(index % 2 ? shown.toReversed() : shown))
    return attempt(prompt, { label: `judge ${index + 1}`, agentType: 'flowrun:judge', model, schema })
  }
  const cards = (await Promise.all(args.models.map(judge))).filter(Boolean)
  if (!cards.length) return []
  if (cards.length < args.models.length) notes.push(`Only ${cards.length} of ${args.models.length} judges answered.`)
  for (const entry of entries)
    entry.score = cards.reduce((sum, card) => sum + card[entry.label].score, 0) / cards.length
  return entries.toSorted((a, b) => b.score - a.score || a.diff.length - b.diff.length)
}

async function survives(entry) {
  // The examiner sees only the claim, so that holds the task and the diff.
  const claim = paragraphs('The change does the whole task, and breaks nothing that worked.', task, show(entry))
  const judged = await trial(claim, {
    context: 'Your working folder has the change applied. Cite what shows each part of the task, and what still works.',
    angles: ANGLES,
    models: args.models,
    worktree: entry.tree,
    test: args.check,
    experimentMs: args.timeoutMs,
    label: `verify ${entry.label}`,
  })
  Object.assign(entry, needingVotes(judged, majority), { votes: [...judged.votes, ...entry.votes] })
  return entry.outcome === 'confirmed'
}

function line(entry) {
  const { label, author, model, score, outcome, basis } = entry
  const scored = score === undefined ? '' : `, score ${Number(score.toFixed(1))}`
  const reason = entry.reason ?? reasonOf(entry) ?? 'The verifiers did not agree.'
  const fate = outcome ? `${outcome}${outcome === 'unverified' ? '' : ` by ${basis}`}. ${reason}` : 'not verified.'
  return `- ${escapeMarkdown(`Entry ${label} (${author}, ${model}${scored}): ${fate}`)}`
}

phase('Build')
const guarded = await guard(args)
if (!(await flow.need('write'))) return concludeDenied('write', 'for builders to work and to apply the winner')
const builders = Array.from({ length: args.builders }, (_, index) => ({
  author: `builder ${index + 1}`,
  model: args.models[index % args.models.length],
  approach: APPROACHES[index % APPROACHES.length],
}))
// Shuffled before any worktree exists: agents can see worktrees, whose names and ages then tell only the label.
const entries = await Promise.all(blind(builders).map(seat => build(seat, guarded)))

phase('Judge')
const standing = entries.filter(entry => !entry.outcome)
const order = await ranked(standing)

phase('Verify')
let winner
for (const entry of order) {
  if (!winner && (await survives(entry))) winner = entry
}

phase('Apply')
const landed = winner && (await land(winner.tree, args))
// With no winner, an entry that nobody refuted may still be worth a person's look.
const kept = winner ? [winner] : entries.filter(entry => entry.outcome !== 'rejected' && entry.diff.trim())
for (const entry of entries) if (!kept.includes(entry)) await entry.tree.discard()
if (!winner) notes.push(...kept.map(({ label, tree }) => `Entry ${label} is kept in ${tree.path}.`))

const none =
  standing.length && !order.length
    ? 'No judge answered'
    : `None of ${count(entries.length, 'entry', 'entries')} survived`
const findings = entries.map(({ label, tree, outcome = 'unverified', ...entry }) => ({
  title: `Entry ${label} does the whole task, and breaks nothing`,
  outcome,
  ...entry,
}))
return {
  ...conclude({
    findings,
    outcome: landed?.outcome ?? (entries.every(entry => entry.outcome === 'rejected') ? 'rejected' : 'unverified'),
    headline: winner
      ? `Entry ${winner.label}, by ${winner.author}, won. ${landed.note}`
      : `${none}. Nothing was applied.`,
    body: entries.map(line).join('\n'),
    sections: {},
    notes,
  }),
  applied: landed?.applied ? winner.author : null,
}
