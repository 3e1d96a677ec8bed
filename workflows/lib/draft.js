// A model with no tools words a claim as a test. The engine does the rest: imports, a control, and the runs.
import { attempt } from './attempts.js'
import { findCode } from './draft/code.js'
import { candidates, search } from './draft/controls.js'
import { FALSE } from './draft/languages.js'
import { runExperiment } from './examiner.js'
import { shape } from './shapes.js'
import { fence, paragraphs } from './text.js'

const DRAFTS = 3
const MOST_MS = 120_000
const QUOTED = 600

const TEST = shape({ test: 'The lines of the test.' })
// Asked for only once the engine has found no control, so that a first draft has one field to get right.
const WITH_CONTROL = {
  ...TEST,
  properties: {
    ...TEST.properties,
    line: { type: 'string', description: 'One line of the code, copied.' },
    replacement: { type: 'string', description: 'What to put in its place.' },
  },
}

const task = ({ name, examples }) => `Write a ${name} test that passes if the claim is true, and fails if it is false.
Take the inputs and the expected result from the claim, not from the code. One assertion is usually enough.
The code is already imported. Write plain statements, such as:

${examples}

If no test can check the claim, leave the test empty.`

const FLIP = 'If the test is right, also give a `line` of the code and a `replacement` for it that would make it'
const UNMOVED = {
  passed: `It passed however the code was changed, so it checks nothing. Assert on what the code in the claim does.
${FLIP} fail.`,
  failed: `It failed however the code was changed, so the mistake may be in the test.
${FLIP} pass.`,
}

const QUESTIONS = {
  passes: `The test passed. Does that show that the claim is true? It does only if the test checks all that the claim
says, on the project's own code. A few examples do not prove a claim about all cases, unless the code has no others.`,
  fails: `The test failed on an assertion. Does that show that the claim is false? It does only if the test uses the
project's code as a real caller could, and the assertion that failed expects just what the claim says.`,
}

const printed = ({ stderr }) => stderr.trim().slice(-QUOTED) || '(no output)'

/** Gives a conclusive `experiment`, or a `problem` to hand back. It gives neither if another draft would not help. */
async function tryOut(answer, code, { label, timeoutMs }) {
  const { language, modules } = code
  const test = language.asserting(answer.test.replace(/^\s*```.*\n|\n```\s*$/g, '').trim())
  const run = { command: language.command, files: language.files(test, modules), timeoutMs }
  const { asIs, edit } = await search(run, candidates(code, test, answer), `control for ${label}`)
  if (!asIs || asIs.timedOut) return {}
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
async function examine(exhibits, { experiment, test }, options) {
  const { outcome, asIs } = experiment.result
  const prompt = paragraphs(
    exhibits,
    fence('The test', test),
    outcome === 'fails' && fence('What it printed', printed(asIs)),
    QUESTIONS[outcome],
  )
  const schema = shape({ reason: 'One sentence.', shows: { type: 'boolean' } })
  const asked = agent(prompt, { ...options, agentType: 'flowrun:examiner', readOnly: true, schema })
  const answer = await asked.catch(() => null)
  if (!answer?.shows) return null
  const shown = outcome === 'passes' ? 'confirmed' : 'rejected'
  const examiner = { call: asked.call, outcome: shown, reason: answer.reason }
  // The examiner's words may go against the run, so the finding gives the run.
  const reason = `This test ${outcome}: ${test}`
  return { outcome: shown, basis: 'experiment', reason, votes: [], evidence: [], experiment, examiner }
}

/** What a finding needs beside its title, or null if no drafted test settles the claim. `source` is its file. */
export async function draft(claim, { source, model, label, experimentMs }) {
  const code = await findCode(claim, { source, label })
  if (!code) return null
  const exhibits = paragraphs(...code.shown.map(({ path, text }) => fence(path, text)), fence('The claim', claim))
  const [tests, timeoutMs] = [new Set(), Math.min(experimentMs, MOST_MS)]
  let last = {}
  for (let number = 1; number <= DRAFTS; number++) {
    const name = `${label}:draft${number > 1 ? ` ${number}` : ''}`
    const prompt = paragraphs(exhibits, task(code.language), last.test && fence('Your last test', last.test), last.problem)
    const options = { label: name, model, agentType: 'flowrun:drafter', readOnly: true, schema: last.schema ?? TEST }
    const answer = await attempt(prompt, options)
    if (!answer?.test.trim() || tests.has(JSON.stringify(answer))) return null
    tests.add(JSON.stringify(answer))
    const tried = await tryOut(answer, code, { label: name, timeoutMs })
    // A refusal is final: to draft again would be to ask until some examiner agrees.
    if (tried.experiment) return examine(exhibits, tried, { label: `${label}:draft examiner`, model })
    if (!tried.problem) return null
    last = { ...tried, test: answer.test }
  }
  return null
}
