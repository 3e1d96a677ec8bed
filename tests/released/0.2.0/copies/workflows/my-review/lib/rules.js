// A rule turns votes into an outcome. An abstention keeps its seat, so a rule decides only what the
// missing votes could not have changed. A null, as parallel() gives for a lost call, abstains.

export const OUTCOMES = ['confirmed', 'rejected', 'unverified']

export const withOutcome = (items, outcome) => items.filter(item => item?.outcome === outcome)

const share = (votes, outcome) => withOutcome(votes, outcome).length / Math.max(votes.length, 1)

/** More than half must agree: two of three. */
export function majority(votes) {
  if (share(votes, 'confirmed') > 0.5) return 'confirmed'
  return share(votes, 'rejected') > 0.5 ? 'rejected' : 'unverified'
}

/** A tie keeps the finding: of two skeptics, one can confirm it and it takes both to reject it. */
export function tieKeeps(votes) {
  return share(votes, 'confirmed') >= 0.5 ? 'confirmed' : majority(votes)
}

/** Every vote must confirm, and one is enough to reject. */
export function unanimous(votes) {
  if (share(votes, 'rejected') > 0) return 'rejected'
  return share(votes, 'confirmed') === 1 ? 'confirmed' : 'unverified'
}
