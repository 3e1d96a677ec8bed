import { dedupe } from './lists.js'
import { majority, withOutcome } from './rules.js'

export const abstention = (voter, reason) => ({ voter, outcome: 'unverified', reason, evidence: [] })

/** A verifier's answer as a vote. It abstains unless one of its citations is checked and `admits` it. */
export function asVote(voter, answer, admits = () => true) {
  if (!answer) return abstention(voter, 'The agent gave no answer.')
  const { voter: _, outcome, reason, evidence = [], ...more } = answer
  const cast = { voter, outcome, reason, ...more, evidence }
  const checked = evidence.filter(citation => citation.checked === true)
  if (outcome === 'unverified' || checked.some(admits)) return cast
  const lack = checked.length ? 'no evidence of a kind that counts here' : 'no checked evidence'
  return { ...cast, outcome: 'unverified', reason: `Said ${outcome}, with ${lack}: ${reason}` }
}

/** What a finding needs beside its title. Its evidence is that of the votes which carried the outcome. */
export function decide(votes, rule = majority) {
  const outcome = rule(votes)
  const carried = outcome === 'unverified' ? [] : withOutcome(votes, outcome)
  const cited = carried.flatMap(cast => cast.evidence).filter(citation => citation.checked === true)
  return { outcome, votes, evidence: dedupe(cited) }
}
