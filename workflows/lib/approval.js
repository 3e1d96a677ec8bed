/**
 * A trial's verdict on a claim that no one example can prove, such as "it breaks nothing". An experiment can
 * still reject it alone, but to confirm it, `rule` must find the votes as well.
 */
export function needingVotes(judged, rule) {
  if (judged.outcome !== 'confirmed' || rule(judged.votes) === 'confirmed') return judged
  const { experiment, ...rest } = judged
  const doubt = judged.votes.find(cast => cast.outcome !== 'confirmed')
  const reason = `An experiment passed, but ${doubt.voter} did not confirm: ${doubt.reason}`
  return { ...rest, outcome: 'unverified', basis: 'reading', evidence: [], reason }
}
