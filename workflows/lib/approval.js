/**
 * A trial's verdict on a claim that no one example can prove, such as "it breaks nothing". An experiment can
 * still reject it alone, but to confirm it, `rule` must find the votes, and the examiner their citations, as well.
 */
export function needingVotes(judged, rule) {
  if (judged.outcome !== 'confirmed' || judged.basis !== 'experiment') return judged
  const { experiment, examiner, ...rest } = judged
  const doubt = rule(judged.votes) !== 'confirmed' && judged.votes.find(cast => cast.outcome !== 'confirmed')
  if (!doubt && examiner.reading === 'confirmed') return judged
  const lack = doubt ? `${doubt.voter} did not confirm: ${doubt.reason}` : 'no citation shows the rest of the claim.'
  const reason = `An experiment passed, but ${lack}`
  return { ...rest, outcome: 'unverified', basis: 'reading', evidence: [], reason }
}
