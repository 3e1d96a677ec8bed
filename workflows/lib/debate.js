import { attempt } from './attempts.js'
import { check as runCheck } from './checks.js'
import { vote } from './panel.js'
import { verdictSchema } from './schemas.js'
import { shape } from './shapes.js'
import { fence, paragraphs } from './text.js'
import { abstention, decide } from './votes.js'

const PROBLEMS = /(\d+) (?:failed|failing|failures?|errors?|problems?)\b|\b(?:failures|errors)=(\d+)/gi

const CHALLENGE = shape(
  { challenge: 'The strongest objection that is left, and the change or result that would remove it.' },
  verdictSchema,
)

const REVIEW = {
  1: `Someone claims that the work below does the whole task and breaks nothing. Try to refute that. Whatever
your verdict, state one challenge: the weakest point, and exactly what would change your mind about it.`,
  2: `Someone claims that the work below does the whole task, breaks nothing, and now meets the challenge.
Test the challenge first, then look for what the revision broke. Confirm only if nothing is left.`,
}

/** How many problems a check's output reports: a bare number on its last line, or "3 failed, 1 error". */
function countProblems(output) {
  const lines = output.trim().split('\n').reverse()
  if (/^\d+(\.\d+)?$/.test(lines[0].trim())) return Number(lines[0])
  const found = lines.map(line => [...line.matchAll(PROBLEMS)]).find(matches => matches.length)
  return found ? found.reduce((sum, match) => sum + Number(match[1] ?? match[2]), 0) : NaN
}

/** The verdict that the check gives, from its runs before and after the work. */
function grade(before, after, measure) {
  if (after.outcome === 'confirmed') return 'clean'
  if (after.outcome === 'unverified') return null
  if (before?.outcome === 'confirmed') return 'regressed'
  if (before?.outcome !== 'rejected') return 'no-improvement'
  const [was, is] = [before, after].map(run => measure(run.evidence[0].quote ?? ''))
  return is < was ? 'partially-improved' : is > was ? 'regressed' : 'no-improvement'
}

/**
 * A builder and a verifier argue for two rounds, and a check ends it in the third. The artifact is the diff
 * of `worktree` if there is one, else a text, which the check gets on standard input.
 */
export async function debate(task, options = {}) {
  const { check, context, worktree, original, timeoutMs, phase, measure = countProblems } = options
  const label = name => [options.label, name].filter(Boolean).join(':')
  const builder = { agentType: 'flowrun:builder', model: 'sonnet', worktree, phase, ...options.builder }
  const verifier = { model: 'opus', worktree, phase, ...options.verifier }
  const usage = worktree ? 'The check' : 'The check, which reads the work on standard input'
  const brief = paragraphs(context, `The task:\n${task}`, check && fence(usage, check))
  const test = artifact => runCheck(check, { timeoutMs, ...(worktree ? { worktree } : { stdin: artifact }) })
  const votes = []
  let artifact = null

  async function build(round, ...request) {
    const built = await attempt(paragraphs(brief, ...request), {
      ...builder,
      ...(worktree ? { grants: ['write'] } : { readOnly: true }),
      label: label(`build:${round}`),
      schema: shape(worktree ? { notes: 'What you changed.' } : { artifact: 'The whole work, and only that.' }),
    })
    // A builder that died may still have changed files, and those are what would ship.
    artifact = worktree ? await worktree.diff() : (built?.artifact ?? artifact)
    return built
  }

  async function review(round, challenge) {
    const prompt = paragraphs(brief, REVIEW[round], challenge, fence('The work', artifact))
    const voter = `verifier, round ${round}`
    votes.push(await vote(prompt, { ...verifier, voter, label: label(`verify:${round}`), schema: CHALLENGE }))
    return votes.at(-1)
  }

  function end(rounds, verdict, deciding, converged = false) {
    const { outcome, evidence } = decide([deciding])
    const ship = outcome === 'confirmed'
    return { verdict, ship, rounds, converged, artifact, outcome, votes: [deciding, ...votes], evidence }
  }

  const before = check && (worktree || original !== undefined) ? await test(original) : null
  const start = original === undefined ? '' : fence('The version to improve', original)
  const built = await build(1, 'Do the task. A verifier will see your work but not your notes.', start)
  if (!built) return end(1, null, abstention('builder', 'The builder gave no answer.'))
  const nothing = abstention('builder', 'The builder made nothing.')
  if (!artifact.trim()) return end(1, 'no-improvement', nothing)

  const first = await review(1)
  const challenge = first.challenge && fence('The challenge', first.challenge)
  if (challenge) {
    const request = 'Meet the challenge by improving the work. Arguments will not reach the verifier.'
    await build(2, request, fence('The work so far', artifact), challenge)
    if (!artifact.trim()) return end(2, 'no-improvement', nothing)
  }
  const second = await review(2, challenge)
  if (!check) {
    const refusal = abstention('check', 'There is no check, and opinions alone approve nothing.')
    return end(2, null, refusal)
  }
  const after = await test(artifact)
  if (second.outcome === 'confirmed' && after.outcome === 'confirmed') return end(2, 'clean', after, true)
  if (second.outcome === 'unverified' && before?.outcome === 'confirmed' && after.outcome === 'confirmed') {
    const reason = 'The verifier abstained, and the check passed before the work too, so nothing has judged it.'
    return end(2, null, { ...after, outcome: 'unverified', reason })
  }

  // Both sides go on record, but only the run above, which neither can influence, decides.
  const showdown = paragraphs(
    brief,
    `The argument is over. Run the check once on the work as it stands, change nothing, and quote its raw
output. Answer confirmed if it passes and rejected if it fails.`,
    fence('The work', artifact),
  )
  const sides = Object.entries({ builder, verifier }).map(([side, { model }]) =>
    vote(showdown, { model, worktree, phase, voter: `${side}, round 3`, label: label(`run:${side}`) }),
  )
  votes.push(...(await Promise.all(sides)))
  return end(3, grade(before, after, measure), after)
}
