// Skeptics propose experiments, the engine runs them, and an examiner says what they show.
import { withRef } from './citations.js'
import { USUAL_MS, runExperiment, settle } from './examiner.js'
import { dedupe } from './lists.js'
import { ANGLES } from './panel.js'
import { evidenceSchema, verdictSchema } from './schemas.js'
import { listOf, shape } from './shapes.js'
import { fence, paragraphs } from './text.js'
import { abstention, asVote } from './votes.js'

const how = (behaves, mends) => `An examiner will decide, who sees your evidence and never your reasoning. So cite
whatever it needs to reach your answer alone. An experiment outranks all reading: give one in \`experiment\`
wherever the claim can be run, whichever way you vote.

- Its \`command\` must exit with 0 if ${behaves}, and otherwise not. Keep it to
  one small test of the project's own code, whose failure says what went wrong.
- Its \`files\` are new ones. Write the test as the project writes its tests, put it where they are, and name
  it after what it checks, since it may be kept. Nothing else that you made will be there.
- Its \`control\` must flip the result. If the command fails as the code is, give the smallest edit that
  ${mends}. If it passes, give a small edit to the same code that makes it fail on its assertion. Or
  give a git \`ref\` whose code does either. A control never changes a test. So for a claim that the tests
  catch some fault, the command runs those tests, and the control puts the fault in.
- Try it with the Experiment tool first. If that says inconclusive, mend it and try again.`

const HOW = {
  claim: how('the claim is true', 'makes the claim true'),
  fault: how('the code behaves as it should, so that the fault is not there', 'mends the fault'),
}

const text = { type: 'string', minLength: 1 }
const EXPERIMENT = {
  type: ['object', 'null'],
  description: 'Leave it out only if the claim cannot be run.',
  required: ['command', 'control'],
  properties: {
    command: text,
    files: {
      type: 'object',
      description: 'The text of each new file, by path.',
      additionalProperties: { type: 'string' },
    },
    control: {
      type: 'object',
      properties: {
        edits: listOf(shape({ path: text, old: { type: 'string' }, new: { type: 'string' } })),
        ref: { type: 'string' },
      },
    },
    timeoutMs: { type: 'integer', minimum: 1000, description: 'For each run. Keep it short if the code hangs.' },
  },
}

/** Only these fields are taken, so no model can give its experiment another option. */
function proposal({ command, files = {}, control: { edits, ref }, timeoutMs = USUAL_MS }, mostMs) {
  const control = edits?.length
    ? { edits: edits.map(edit => ({ path: edit.path, old: edit.old, new: edit.new })) }
    : { ref }
  return { command, files, control, timeoutMs: Math.min(timeoutMs, mostMs) }
}

/**
 * One skeptic per angle tries to refute `claim`, by an experiment if it can. With `fault`, the claim is the
 * report of one. Gives the `outcome`, its `basis`, the `votes`, and the `experiment` that decided it, if one did.
 */
export async function trial(claim, given = {}) {
  const { context, angles = ANGLES, models = [], label = 'trial', schema = verdictSchema, ...more } = given
  const { rule, fault = false, require, admits, test, experimentMs = 600_000, ...options } = more
  const { phase, worktree } = options
  const modelOf = index => (models.length ? { model: models[index % models.length] } : {})
  const seats = Object.entries(angles)
  const running = new Map()

  async function seat([voter, angle], index) {
    const name = seats.length > 1 ? `${label}:${voter}` : label
    const prompt = paragraphs(
      context,
      test && fence("The command of the project's tests", test),
      HOW[fault ? 'fault' : 'claim'],
      'Try to refute the claim below.',
      `Your angle: ${angle}`,
      fence('The claim', claim),
    )
    const asked = agent(prompt, {
      agentType: 'flowrun:experimenter',
      ...modelOf(index),
      ...options,
      label: name,
      schema: {
        ...schema,
        properties: { experiment: EXPERIMENT, ...schema.properties, evidence: withRef(evidenceSchema) },
      },
      readOnly: true,
      evidence: true,
    })
    let lost = 'The agent gave no answer.'
    const answer = await asked.catch(error => void (lost = `The agent gave no answer: ${error.message}`))
    if (!answer) return { cast: { ...abstention(voter, lost), call: asked.call } }
    const { experiment: proposed, ...said } = answer
    if (!proposed) return { cast: { ...asVote(voter, said, admits), call: asked.call } }

    const experiment = proposal(proposed, experimentMs)
    const key = JSON.stringify(experiment)
    if (!running.has(key))
      running.set(key, runExperiment(experiment, { label: `experiment of ${name}`, phase, worktree }))
    const ran = await running.get(key)
    const { outcome, reason } = ran.result
    const cast = asVote(voter, said, admits, { shown: outcome !== 'inconclusive' })
    return { cast: { ...cast, call: asked.call, experiment: { call: ran.call, outcome, reason } }, ran }
  }

  const seated = await Promise.all(seats.map(seat))
  const experiments = dedupe(seated.flatMap(({ ran }) => ran ?? []))
  const examiner = { label: `${label}:examiner`, phase, model: options.model, ...modelOf(0) }
  return settle(
    claim,
    seated.map(({ cast }) => cast),
    experiments,
    { rule, fault, require, admits, ...examiner },
  )
}
