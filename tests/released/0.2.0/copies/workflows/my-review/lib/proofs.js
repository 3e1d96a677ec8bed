// Whether a fix is real. Its finding's experiment decides, or else a fresh skeptic.
import { dedupe, fence, trial } from 'flowrun'
import { cites, sameFile } from './files.js'
import { isTest } from './guard.js'
import { reasonOf } from './result.js'
import { shellWord } from './text.js'

const JUDGE_FIX = `Is the fault really gone? Bring about the input or state that triggered it, and see what happens
now. A change that hides it, handles only the reported example, or alters only comments is no fix. Nor is a
change to the tests alone, unless the fault was in the tests.`

const TAKEN = 17
const ADD_FILE = `[ ! -e "$1" ] || exit ${TAKEN}
set -C; mkdir -p -- "$(dirname -- "$1")" && cat > "$1" && { [ -z "$2" ] || chmod +x -- "$1"; }`

export const reportOf = ({ title, path, line, description, also }) => ({ title, path, line, description, also })

export const changedBy = findings => dedupe(findings.flatMap(finding => finding.fix?.files ?? []))

/** A command that first removes these files, in its own throwaway layer. */
export const without = (files, command) =>
  files.length ? `rm -f -- ${files.map(shellWord).join(' ')}\n${command}` : command

/** The experiment that can prove a fix. One that a change to the tests would flip cannot: a fixer adds tests. */
export const proofOf = ({ experiment }) =>
  experiment?.control.edits?.some(edit => isTest(edit.path)) ? undefined : experiment

/** Runs an experiment on the code as it is now. Its files come from the script, and no test of a fixer's is there. */
export async function rerun({ command, files, timeoutMs }, all, label) {
  const step = flow.experiment({ command: without(changedBy(all).filter(isTest), command), files, timeoutMs, label })
  const { asIs, reason } = await step.catch(error => ({ reason: error.message }))
  return { call: step.call, passes: asIs?.code === 0 && !asIs.timedOut, problem: asIs ? '' : reason }
}

async function byExperiment({ experiment, fix }, all, { label }) {
  const { call: after, passes, problem } = await rerun(experiment, all, `after ${label}`)
  if (problem) return { after, status: 'UNVERIFIED', reason: `Its experiment could not run again. ${problem}` }
  if (passes) return { after }
  return { after, status: 'DEFERRED', reason: `After all the fixes, its experiment still fails. ${fix.reason}` }
}

async function bySkeptic(finding, all, { label, ...shared }) {
  const claim = { claim: 'This fault is no longer there.', fault: reportOf(finding) }
  const context = fence('Files that fixers changed', changedBy(all).join('\n'))
  const options = { ...shared, context, angles: { skeptic: JUDGE_FIX }, label: `check of ${label}` }
  const judged = await trial(claim, options)
  const why = judged.reason ?? reasonOf(judged)
  if (judged.outcome === 'confirmed') return {}
  if (judged.outcome === 'rejected') return { status: 'DEFERRED', reason: `A skeptic found it still there: ${why}` }
  return { status: 'UNVERIFIED', reason: `No skeptic showed that the fault is gone: ${why}` }
}

/** What changes in a finding's `fix` once it has been put to the proof. */
export async function prove(finding, all, options) {
  const [experiment, { fix, path }] = [proofOf(finding), finding]
  if (fix.status === 'FIXED') return (experiment ? byExperiment : bySkeptic)(finding, all, options)
  // Another fix to the same file may have taken this fault with it.
  if (experiment || fix.files.length || !changedBy(all).some(file => sameFile(file, path))) return {}
  const { status } = await bySkeptic(finding, all, options)
  return status ? {} : { status: 'FIXED', reason: 'Another fix mended it.', test: null }
}

/** Writes a new file, with a number in its name if that is taken. Gives the names written. */
async function addFile(path, text) {
  for (let number = 1; number < 100; number++) {
    const name = number > 1 ? path.replace(/(_test|_spec)?(\.[^/]*)?$/, `_${number}$&`) : path
    const words = ['sh', '-c', ADD_FILE, 'sh', name, text.startsWith('#!') ? 'x' : '']
    const { code } = await flow.exec(words, { stdin: text, grants: ['write'], label: `keep ${name}` })
    if (code !== TAKEN) return code ? [] : [name]
  }
  return []
}

/** Adds the experiments' files to the project, to lock the fixes. None can run again once its paths are taken. */
export async function keepTests(findings, changes) {
  const kept = new Map()
  for (const { experiment, fix } of findings.filter(one => proofOf(one) && one.fix.status === 'FIXED')) {
    const own = []
    for (const file of Object.entries(experiment.files)) {
      const key = JSON.stringify(file)
      if (!kept.has(key)) kept.set(key, await changes.own(() => addFile(...file)))
      own.push(...kept.get(key))
    }
    const test = own.find(file => cites({ command: experiment.command }, file)) ?? own[0] ?? fix.test ?? null
    Object.assign(fix, { test, files: [...fix.files, ...own] })
  }
}
