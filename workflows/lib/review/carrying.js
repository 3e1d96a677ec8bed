// Carries the findings of an earlier review forward, and gives every finding its id and its state.
import { runExperiment } from '../examiner.js'
import { cites, sameFile } from '../files.js'
import { rank } from '../lists.js'
import { digest } from '../text.js'
import { lineOf } from './places.js'
import { dismissalOf } from './team.js'

const without = (value, ...keys) => Object.fromEntries(Object.entries(value).filter(([key]) => !keys.includes(key)))

/** The numbers of another run's calls would point at the wrong ones of this run. */
function fromAnotherRun(finding) {
  const cited = (evidence = []) => evidence.map(one => without(one, 'ref'))
  return {
    ...without(finding, 'state', 'blocks', 'why', 'fix', 'experiment'),
    examiner: finding.examiner && without(finding.examiner, 'call'),
    votes: finding.votes.map(cast => ({ ...without(cast, 'call', 'experiment'), evidence: cited(cast.evidence) })),
    evidence: cited(finding.evidence),
  }
}

const failure = ({ code, timedOut, stdout, stderr }) =>
  JSON.stringify([code, timedOut, `${stdout}\n${stderr}`.replace(/\d+/g, '')])

const mended = (finding, reason, after) => ({
  ...without(finding, 'basis', 'examiner', 'reason'),
  outcome: 'confirmed',
  state: 'fixed',
  fix: { status: 'FIXED', reason, files: [], after },
})

/** Gives nothing if the command now fails in another way, or cannot run: that says nothing about the fault. */
async function byExperiment(finding, { command, files, control, timeoutMs, result: before }, mostMs) {
  const proposed = { command, files, control, timeoutMs: Math.min(timeoutMs, mostMs) }
  const experiment = await runExperiment(proposed, { label: `experiment of ${finding.id}` })
  const { outcome, asIs } = experiment.result
  if (!asIs) return null
  if (asIs.code === 0 && !asIs.timedOut) return mended(finding, 'Its experiment now passes.', experiment.call)
  return outcome === 'fails' || failure(asIs) === failure(before.asIs) ? { ...finding, experiment } : null
}

/**
 * An earlier finding as it stands now, with its `place`. `changed` are the paths that have changed since, or null if
 * any may have. `judge` puts a report to the skeptics.
 */
export async function carry(earlier, earlierPlace, { changed, dismissals, locate, judge, timeoutMs }) {
  const { line, place } = await locate(earlier, earlierPlace)
  const finding = { ...fromAnotherRun(earlier), line, place }
  const isConfirmed = earlier.outcome === 'confirmed'
  if (isConfirmed && earlier.experiment) {
    const ran = await byExperiment(finding, earlier.experiment, timeoutMs)
    // With no file changed, a pass comes from something other than a fix.
    if (ran && (ran.state !== 'fixed' || changed?.length !== 0)) return ran
  } else {
    const restsOn = path => sameFile(path, finding.path) || finding.evidence.some(one => cites(one, path))
    const isSettled = isConfirmed || dismissalOf(finding, place, dismissals)
    if (isSettled && changed && !changed.some(restsOn)) return finding
  }
  const again = { ...(await judge({ ...finding, code: lineOf(place) }, finding.id)), id: finding.id, place }
  if (again.outcome !== 'rejected' || !isConfirmed) return again
  return mended({ ...without(again, 'experiment'), evidence: [] }, 'Judged again, the fault is no longer there.')
}

export const isLive = ({ outcome, state }) => outcome !== 'rejected' && state !== 'fixed'

/**
 * One list, in which a report on the line of a carried finding is that finding. Of two that stand, one that `fails`
 * the run is kept, and then the graver. Two that differ in their outcome both stay.
 */
export function combine(carried, fresh, fails) {
  const findings = carried.map(finding => ({ state: 'open', ...finding }))
  for (const finding of fresh) {
    const index = findings.findIndex(
      (old, at) => at < carried.length && old.path === finding.path && old.line === finding.line,
    )
    const old = findings[index]
    if (old && isLive(old) && !isLive(finding)) continue
    if (old && isLive(old) && old.outcome === finding.outcome) {
      const pair = rank([old, finding].sort((a, b) => Boolean(b.experiment) - Boolean(a.experiment)))
      findings[index] = { ...(pair.find(fails) ?? pair[0]), id: old.id, state: 'open' }
    } else if (old && isLive(finding) && !isLive(old) && old.id === finding.id) {
      findings[index] = { ...finding, state: 'open' }
    } else {
      let { id } = finding
      while (findings.some(other => other.id === id)) id = digest(id)
      findings.push({ ...finding, id, state: 'new' })
    }
  }
  return findings
}

/** Marks the findings that are dismissed. Gives the ids of those whose dismissal no longer holds. */
export function applyDismissals(findings, dismissals) {
  const lapsed = []
  for (const finding of findings.filter(isLive)) {
    const dismissal = dismissalOf(finding, finding.place, dismissals)
    if (dismissal) Object.assign(finding, { state: 'dismissed', why: dismissal.why })
    else if (dismissals.some(({ id }) => id === finding.id)) lapsed.push(finding.id)
  }
  return lapsed
}
