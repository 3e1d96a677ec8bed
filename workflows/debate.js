import { attempt, conclude, debate, escapeMarkdown, fence, shape } from 'flowrun'
import { guard } from './lib/guard.js'
import { land } from './lib/landing.js'
import { concludeDenied } from './lib/result.js'
import { oneOf } from './lib/shapes.js'
import { count, paragraphs, shorten } from './lib/text.js'

export const meta = {
  name: 'debate',
  description: 'A builder and a verifier on different models argue for two rounds, and a check ends it in the third',
  whenToUse: 'To improve one piece of work, or to try several approaches to it, under a standing challenge',
  phases: [
    { title: 'Debate', detail: 'Each candidate on its own, for three rounds at most' },
    { title: 'Synthesis', detail: 'Choose among the candidates that may ship' },
  ],
  args: {
    type: 'object',
    additionalProperties: false,
    required: ['task'],
    properties: {
      task: { type: 'string', minLength: 1, description: 'What to build or improve.' },
      check: {
        type: 'string',
        description: 'A command that exits 0 when the work is right. With no check, nothing may ship.',
      },
      candidates: {
        type: 'array',
        items: { type: 'string' },
        description: 'Approaches, each with a debate of its own. Default: one debate, with the approach left open.',
      },
      text: {
        type: 'boolean',
        default: false,
        description: 'The work is a text, which the check reads on standard input, and not a change in a worktree.',
      },
      original: { type: 'string', description: 'With text: the file that holds the version to improve.' },
      apply: { type: 'boolean', default: false, description: 'Apply the change that may ship to the workspace.' },
      builder: { type: 'string', default: 'sonnet', description: "The builder's model." },
      verifier: { type: 'string', default: 'opus', description: "The verifier's model, which must be another." },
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
      timeoutMs: { type: 'integer', minimum: 1, default: 600000, description: 'How long one check may take.' },
    },
  },
}

const CHOOSE = `Each candidate below has passed the check, and only one will ship. Choose it from the work itself.
Prefer the one that does the whole task for inputs that the check does not try; then the one whose open
challenge matters least; then the simpler. Length and confident comments count for nothing.`

async function argue(approach, index, { options, notice }, original) {
  const name = `candidate ${index + 1}`
  const tree = args.text ? undefined : await flow.worktree({ key: name })
  const task = paragraphs(args.task, approach && `Take this approach: ${approach}`)
  const ended = await debate(task, {
    check,
    original,
    context: notice && `For whoever builds: ${notice}`,
    worktree: tree,
    label: name,
    timeoutMs: args.timeoutMs,
    builder: { ...options, model: args.builder },
    verifier: { model: args.verifier },
  })
  log(`${name}: ${ended.verdict ?? 'no verdict'} after ${count(ended.rounds, 'round')}`)
  return { name, approach, tree, ...ended }
}

/** The synthesis picks among those that the check let through, so it cannot overrule the check. */
async function choose(shippable) {
  if (shippable.length < 2) return { chosen: shippable[0] }
  const shown = shippable.map(({ name, artifact, votes }) => {
    const open = votes.findLast(cast => cast.challenge)?.challenge
    return paragraphs(fence(`The work of ${name}`, artifact), open && fence(`The open challenge to ${name}`, open))
  })
  const answer = await attempt(paragraphs(`The task:\n${args.task}`, CHOOSE, ...shown), {
    label: 'synthesis',
    agentType: 'flowrun:judge',
    model: args.verifier,
    schema: shape({
      reason: 'What sets the best apart, and what is worth taking from the others, in a few sentences.',
      best: oneOf(...shippable.map(one => one.name)),
    }),
  })
  if (answer) return { chosen: shippable.find(one => one.name === answer.best), reason: answer.reason }
  const chosen = shippable.find(one => one.converged) ?? shippable[0]
  return { chosen, reason: 'The synthesis gave no answer, so the candidates that passed were not compared.' }
}

function line({ name, verdict, ship, rounds, converged, votes }) {
  const ending = `${converged ? 'converged in' : 'stopped after'} round ${rounds}`
  const text = `${name}: ${verdict ?? 'no verdict'}, ${ship ? 'may' : 'must not'} ship; ${ending}. ${votes[0].reason}`
  return `- ${escapeMarkdown(text)}`
}

phase('Debate')
if (args.builder.toLowerCase() === args.verifier.toLowerCase()) {
  throw new Error(`The builder and the verifier are both ${args.builder}. Give -a verifier=MODEL another model.`)
}
if (args.text ? args.apply : args.original) {
  throw new Error('"original" goes with -a text=true, and "apply" without it: only a change can be applied.')
}
const check = args.check?.trim()
if (!check) log('There is no check, so nothing can be approved. Give one with -a check=COMMAND.')
const original = args.original ? await flow.read(args.original) : undefined
const guarded = args.text ? {} : await guard(args)
if (!args.text && !(await flow.need('write'))) return concludeDenied('write', 'for builders to work in worktrees')
const approaches = args.candidates?.length ? args.candidates : ['']
const candidates = await Promise.all(approaches.map((one, index) => argue(one, index, guarded, original)))

phase('Synthesis')
const { chosen, reason } = await choose(candidates.filter(one => one.ship))
const landed = chosen && args.apply ? await land(chosen.tree, { check, timeoutMs: args.timeoutMs }) : null
// With nothing to ship, work that no check refuted may still be worth a person's look.
const kept = chosen ? [chosen] : candidates.filter(one => one.outcome === 'unverified' && one.artifact?.trim())
for (const one of candidates) if (!kept.includes(one)) await one.tree?.discard()
const whereabouts = kept.map(({ name, tree }) => tree && `The change of ${name} is kept in ${tree.path}.`)

const undecided = candidates.some(one => one.outcome === 'unverified')
const outcome = landed?.outcome ?? (chosen ? 'confirmed' : undecided ? 'unverified' : 'rejected')
const findings = candidates.map(({ name, approach, tree, ...ended }) => ({
  title: `The work of ${name} does the task${approach ? `: ${shorten(approach, 120)}` : ''}`,
  ...ended,
  // After the deciding vote comes that of round 1, on work that the builder then changed.
  votes: ended.votes.map((cast, index) => (index === 1 && ended.rounds > 1 ? { ...cast, earlier: true } : cast)),
  basis: check ? 'check' : 'reading',
}))
return {
  ...conclude({
    findings,
    outcome,
    headline: outcome === 'confirmed' ? `Ship ${chosen.name}.` : 'Do not ship.',
    body: candidates.map(line).join('\n'),
    sections: {},
    notes: [reason, ...(landed ? [landed.note] : whereabouts)],
  }),
  ship: outcome === 'confirmed' ? chosen.name : null,
}
