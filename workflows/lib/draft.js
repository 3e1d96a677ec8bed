// A model with no tools words a claim as a test. The engine does the rest: imports, a control, and the runs.
import { attempt } from './attempts.js'
import { findCode } from './draft/code.js'
import { candidates, search } from './draft/controls.js'
import { FALSE, NOT_IMPORTED } from './draft/languages.js'
import { UNMOVED, drafting, examining } from './draft/prompts.js'
import { runExperiment } from './examiner.js'
import { shape } from './shapes.js'
import { fence, paragraphs, shellWord } from './text.js'

const DRAFTS = 3
const NO_SUCH_PROGRAM = 127
const MOST_MS = 120_000
const QUOTED = 600

// A local server enforces the length, which cuts short a model that repeats itself.
const TEST = shape({ test: { type: 'string', maxLength: 600 } })
// Asked for only once the engine has found no control, so that a first draft has one field to get right.
const WITH_CONTROL = {
  ...TEST,
  properties: {
    ...TEST.properties,
    line: { type: 'string', description: 'One line of the code, copied.' },
    replacement: { type: 'string', description: 'What to put in its place.' },
  },
}

const printed = ({ stderr }) => stderr.trim().slice(-QUOTED) || '(no output)'

/** Gives a conclusive `experiment`, or a `problem` to hand back. It gives neither if another draft would not help. */
async function tryOut(answer, code, { label, timeoutMs }) {
  const { language, modules } = code
  const test = language.asserting(answer.test.replace(/^\s*```.*\n|\n```\s*$/g, '').trim())
  const command = [language.command, ...modules.flat().map(shellWord)].join(' ')
  const run = { command, files: language.files(test), timeoutMs }
  const { asIs, edit } = await search(run, candidates(code, test, answer), `control for ${label}`)
  if (!asIs || asIs.timedOut || asIs.code === NO_SUCH_PROGRAM) return {}
  // No other draft would mend an import.
  if (modules[asIs.code - NOT_IMPORTED]) return {}
  if (![0, FALSE].includes(asIs.code)) {
    return { problem: paragraphs(fence('It crashed, which shows nothing', printed(asIs)), language.afterCrash) }
  }
  if (!edit) return { problem: UNMOVED[asIs.code ? 'failed' : 'passed'], schema: WITH_CONTROL }

  // The search only proposes. What counts is this run, in fresh layers.
  const experiment = await runExperiment({ ...run, control: { edits: [edit] } }, { label: `experiment of ${label}` })
  const { outcome, reason, ...arms } = experiment.result
  const failing = outcome === 'fails' ? arms.asIs : arms.control
  return outcome !== 'inconclusive' && failing.code === FALSE ? { experiment, test } : { problem: reason }
}

/** The engine has shown that the test rests on the code. Whether it says what the claim says is a judgement. */
async function examine(claim, { experiment, test }, options) {
  const { outcome } = experiment.result
  const schema = shape({ matches: { type: 'boolean' } })
  const asked = agent(examining(claim, test, outcome), { ...options, agentType: 'flowrun:draft-examiner', readOnly: true, schema })
  const answer = await asked.catch(() => null)
  if (!answer?.matches) return null
  const shown = outcome === 'passes' ? 'confirmed' : 'rejected'
  const examiner = { call: asked.call, outcome: shown, reason: `The claim is ${shown === 'confirmed'}, since the test asserts what it says.` }
  const reason = `This test ${outcome}: ${test}`
  return { outcome: shown, basis: 'experiment', reason, votes: [], evidence: [], experiment, examiner }
}

/** What a finding needs beside its title, or null if no drafted test settles the claim. `source` is its file. */
export async function draft(claim, { source, model, label, experimentMs }) {
  const code = await findCode(claim, { source, label })
  if (!code) return null
  const [tests, timeoutMs] = [new Set(), Math.min(experimentMs, MOST_MS)]
  let last = {}
  for (let number = 1; number <= DRAFTS; number++) {
    const name = `${label}:draft${number > 1 ? ` ${number}` : ''}`
    const options = { label: name, model, agentType: 'flowrun:drafter', readOnly: true, schema: last.schema ?? TEST }
    const answer = await attempt(drafting(claim, code, last), options)
    if (!answer?.test.trim() || tests.has(JSON.stringify(answer))) return null
    tests.add(JSON.stringify(answer))
    const tried = await tryOut(answer, code, { label: name, timeoutMs })
    // A refusal is final: to draft again would be to ask until some examiner agrees.
    if (tried.experiment) return examine(claim, tried, { label: `${label}:draft examiner`, model })
    if (!tried.problem) return null
    last = { ...tried, test: answer.test }
  }
  return null
}
