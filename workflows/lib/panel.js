import { verdictSchema } from './schemas.js'
import { fence, paragraphs } from './text.js'
import { abstention, asVote, decide } from './votes.js'

export const ANGLES = {
  source: `Go to the source. Find the code, data or configuration that the claim is about and read all of
it. Follow each call to its end. Does it do what the claim says, or only something close to it?`,
  experiment: `Try it. Run the code, the tests or a small script of your own, and work out every number
afresh from the inputs. Prefer what you see happen to what the code appears to do.`,
  counterexample: `Find the one case in which it is false: an empty, huge or malformed input, a boundary,
an error path, another caller, another setting. Take "all", "never" and "only" at their word.`,
}

/** One fresh, read-only verifier's vote. It never rejects: a dead verifier abstains. */
export async function vote(prompt, { voter = 'skeptic', admits, ...options } = {}) {
  // No examiner sees this vote, so output from a project that its agent had changed cannot carry it.
  const counts = citation => !citation.changed && (!admits || admits(citation))
  const defaults = { label: voter, agentType: 'flowrun:skeptic', schema: verdictSchema }
  return agent(prompt, { ...defaults, ...options, readOnly: true, evidence: true }).then(
    answer => asVote(voter, answer, counts),
    error => abstention(voter, `The agent gave no answer: ${error.message}`),
  )
}

/** One skeptic per angle tries to refute `claim`, and `rule` decides. `models` take the seats in turn. */
export async function panel(claim, { context, angles = ANGLES, models = [], rule, label, ...options } = {}) {
  const seat = ([voter, angle], index) =>
    vote(
      paragraphs(
        context,
        'Try to refute the claim below.',
        `Your angle: ${angle}`,
        fence('The claim', claim),
      ),
      {
        ...(models.length ? { model: models[index % models.length] } : {}),
        ...options,
        voter,
        label: label ? `${label}:${voter}` : voter,
      },
    )
  return decide(await Promise.all(Object.entries(angles).map(seat)), rule)
}
