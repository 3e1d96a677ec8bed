// Carries the findings of an earlier review forward, and gives every finding its id and its state.
import { git } from '../change/git.js'
import { runExperiment } from '../examiner.js'
import { cites, plainText, sameFile, textIfAny, tidyPath } from '../files.js'
import { dedupe, rank } from '../lists.js'
import { asOne } from '../merge.js'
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

function rerun({ id, experiment: { command, files, control, timeoutMs } }, mostMs, more) {
  const proposed = { command, files, control, timeoutMs: Math.min(timeoutMs, mostMs) }
  return runExperiment(proposed, { label: `experiment of ${id}`, ...more })
}

const failsAsBefore = (arm, { experiment }) => Boolean(arm) && failure(arm) === failure(experiment.result.asIs)

/**
 * A push can also make an experiment pass by breaking the test. So the code at fault is put back as it was in the
 * earlier `commit`, and then it must fail as it did. Gives the call that shows this, if one does.
 */
async function proofOfFix(earlier, { commit, timeoutMs }) {
  const edits = []
  for (const path of dedupe((earlier.experiment.control.edits ?? [earlier]).map(one => tidyPath(one.path)))) {
    const { code, stdout } = await git(`read the earlier ${path}`, ['cat-file', 'blob', `${commit}:./${path}`])
    if (code === 0) edits.push({ path, old: await textIfAny(path), new: plainText(stdout) })
  }
  if (!edits.length) return null
  const { call, result } = await rerun(earlier, timeoutMs, { control: { edits }, label: `fix of ${earlier.id}` })
  return result.outcome === 'passes' && failsAsBefore(result.control, earlier) ? call : null
}

const restsOnAny = ({ path, evidence }, changed) =>
  !changed || changed.some(one => sameFile(one, path) || evidence.some(citation => cites(citation, one)))

async function judgeAgain(finding, judge) {
  return { ...(await judge({ ...finding, code: lineOf(finding.place) })), id: finding.id }
}

/**
 * An `earlier` finding as it stands at the `path`, `line` and `place` that it has now. `changed` are the paths that have
 * changed since, or null if any may have. `judge` puts a report to the skeptics.
 */
export async function carry(earlier, { path, line, place }, { changed, dismissals, judge, ...run }) {
  const finding = { ...fromAnotherRun(earlier), path, line, place }
  const isConfirmed = earlier.outcome === 'confirmed'
  if (isConfirmed && earlier.experiment) {
    const experiment = await rerun(earlier, run.timeoutMs)
    const { outcome, asIs } = experiment.result
    if (outcome === 'fails' || failsAsBefore(asIs, earlier)) return { ...finding, experiment }
    // An experiment speaks for one report, and not for the others on its line.
    const mayBeFixed = asIs?.code === 0 && place.code !== earlier.place.code && !earlier.also
    const proof = mayBeFixed && (await proofOfFix(earlier, run))
    if (proof) return mended(finding, 'Its experiment now passes, and fails again without the fix.', proof)
  } else if ((isConfirmed || dismissalOf(finding, dismissals)) && !restsOnAny(earlier, changed)) {
    return finding
  }
  const again = await judgeAgain(finding, judge)
  if (again.outcome !== 'rejected' || !isConfirmed) return again
  return mended({ ...without(again, 'experiment'), evidence: [] }, 'Judged again, the fault is no longer there.')
}

/** As `carry`, for a finding that was fixed. Gives nothing unless its fault is back. */
export async function bringBack(earlier, { path, line, place }, { changed, judge, timeoutMs }) {
  if (changed?.length === 0) return null
  const finding = { ...fromAnotherRun(earlier), path, line, place }
  const experiment = earlier.experiment && (await rerun(earlier, timeoutMs))
  if (experiment?.result.outcome === 'fails') return { ...finding, experiment, state: 'new' }
  const isAsItWas = place.code === earlier.place.code && restsOnAny(finding, changed)
  if (!isAsItWas && !failsAsBefore(experiment?.result.asIs, earlier)) return null
  const again = await judgeAgain(finding, judge)
  return again.outcome === 'rejected' ? null : { ...again, state: 'new' }
}

export const isLive = ({ outcome, state }) => outcome !== 'rejected' && state !== 'fixed'

/**
 * One list, in which a report on the line of a carried finding is that finding. Of two that stand, one that `fails`
 * the run is kept, or the graver with the other in `also`. Two that differ in their outcome both stay, and so do two
 * of which only one is dismissed.
 */
export function combine(carried, fresh, fails, dismissals) {
  const findings = carried.map(finding => ({ state: 'open', ...finding }))
  const spotOf = one => JSON.stringify([one.path, one.line, !dismissalOf(one, dismissals)])
  for (const finding of fresh) {
    const index = findings.slice(0, carried.length).findIndex(old => spotOf(old) === spotOf(finding))
    const old = findings[index]
    if (old && isLive(old) && !isLive(finding)) continue
    if (old && isLive(old) && old.outcome === finding.outcome) {
      const pair = rank([old, finding].sort((a, b) => Boolean(b.experiment) - Boolean(a.experiment)))
      const kept = fails(old) === fails(finding) ? asOne(pair) : pair.find(fails)
      findings[index] = { ...kept, id: old.id, state: old.state }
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
    const dismissal = dismissalOf(finding, dismissals)
    if (dismissal) Object.assign(finding, { state: 'dismissed', why: dismissal.why })
    else if (dismissals.some(({ id }) => id === finding.id)) lapsed.push(finding.id)
  }
  return lapsed
}

/** The findings of an earlier result that were `live`, and those that were `fixed`, each with what `remember` kept. */
export function recall({ findings, covered: { places, besides = {}, fixed } }) {
  const live = findings.filter(({ id }) => places[id])
  return { live: live.map(one => ({ ...one, place: places[one.id], besides: besides[one.id] })), fixed }
}

/** What a later review needs beside the findings. `before` are the earlier findings that were looked for. */
export function remember(findings, before) {
  const live = findings.filter(isLive)
  const byId = key => Object.fromEntries(live.filter(one => one[key]).map(one => [one.id, one[key]]))
  const fixed = before.filter(({ id, outcome }) => outcome === 'confirmed' && !live.some(one => one.id === id))
  return { places: byId('place'), besides: byId('besides'), fixed: fixed.map(one => ({ ...one, votes: [] })) }
}
