import { dedupe } from './lists.js'
import { majority, withOutcome } from './rules.js'

export const abstention = (voter, reason) => ({ voter, outcome: 'unverified', reason, evidence: [] })

/**
 * A verifier's answer as a vote. It abstains if it holds a citation that was not found. It also abstains unless
 * `admits` takes one of its citations, or an experiment has `shown` something.
 */
export function asVote(voter, answer, admits = () => true, { shown = false } = {}) {
  if (!answer) return abstention(voter, 'The agent gave no answer.')
  const { voter: _, outcome, reason, evidence = [], ...more } = answer
  const cast = { voter, outcome, reason, ...more, evidence }
  const checked = evidence.filter(citation => citation.checked === true)
  const [backed, invents] = [shown || checked.some(admits), checked.length < evidence.length]
  if (outcome === 'unverified' || (backed && !invents)) return cast
  const unbacked = checked.length ? 'no evidence of a kind that counts here' : 'no checked evidence'
  const lack = backed ? 'a citation that its tools never returned' : unbacked
  return { ...cast, outcome: 'unverified', reason: `Said ${outcome}, with ${lack}: ${reason}` }
}

/** What a finding needs beside its title. Its evidence is that of the votes which carried the outcome. */
export function decide(votes, rule = majority) {
  const outcome = rule(votes)
  const carried = outcome === 'unverified' ? [] : withOutcome(votes, outcome)
  const cited = carried.flatMap(cast => cast.evidence).filter(citation => citation.checked === true)
  return { outcome, votes, evidence: dedupe(cited) }
}
