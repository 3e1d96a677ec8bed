// Turns votes and experiments into a verdict. Nothing stands unless a fresh examiner finds it in the evidence.
import { dedupe } from './lists.js'
import { OUTCOMES, majority } from './rules.js'
import { listOf, oneOf, shape } from './shapes.js'
import { fence, paragraphs } from './text.js'
import { decide } from './votes.js'

const CITED_BY_EACH = 12
const SHOWN = 6000
const REPEATED = 300
export const USUAL_MS = 120_000

const UPHOLD = `Each experiment ran twice on the project as it is, and once under a control that changes the
project. Uphold one only if all of this is so:

- It runs the project's own code, in a way that a real caller could, or examines the very thing claimed.
- What it asserts is what the claim is about, and the value that it expects is the right one.
- The run that did not exit with 0 failed on that assertion, or crashed or hung in that code. It did not fail on
  something else, such as a control that breaks all of the program, or a time limit that is too short for it.
- The control changes the code that the claim is about, and not a test, a doc, a marker or a setting of the
  check. For a claim that the tests catch some fault, it puts that fault in. Another commit may differ in
  more, which is no matter if the flip comes from that code.
- It is enough for what it is put forward to show. One example settles a claim about that example, and
  refutes a claim about all cases, but does not prove one.`

const READ = `Say what the numbered citations show by themselves: "confirmed" if they show that
the claim is true, "rejected" if they show that it is false, and "unverified" if they show neither.`

const ALSO = `The reports under "also" are part of the claim. It is true if any of its reports is real, and
false only if every one is shown to be wrong.`

/** Gives the experiment with its `call` and its `result`. One that cannot run is inconclusive. */
export async function runExperiment(experiment, options) {
  const step = flow.experiment({ ...experiment, ...options })
  const result = await step.catch(error => ({ outcome: 'inconclusive', reason: error.message }))
  return { call: step.call, ...experiment, result }
}

/** An experiment exits with 0 if the code behaves, which confirms a claim and rejects the report of a fault. */
const shows = ({ result }, fault) => ((result.outcome === 'fails') === fault ? 'confirmed' : 'rejected')

const clipped = text => (text.length > SHOWN ? `${text.slice(0, SHOWN / 2)}\n[…]\n${text.slice(-SHOWN / 2)}` : text)

function arm(title, { code, stdout, stderr, timedOut }, timeoutMs) {
  const output = clipped([stdout.trim(), stderr.trim()].filter(Boolean).join('\n'))
  const ending = timedOut ? `was stopped after ${timeoutMs / 1000} s, a limit that its author chose` : `exited with ${code}`
  return fence(`${title}, it ${ending}`, output || '(no output)')
}

/** Its command and files are shown whole, since what is left out could be what makes it flip. */
export const describeTest = ({ command, files }) =>
  paragraphs(
    fence('Its command', command),
    ...Object.entries(files).map(([path, text]) => fence(`Its file ${path}`, text)),
  )

function describeExperiment(experiment, index, fault) {
  const { control, result, timeoutMs = USUAL_MS } = experiment
  return paragraphs(
    `# Experiment ${index + 1}, put forward to show that the claim is ${shows(experiment, fault) === 'confirmed'}`,
    describeTest(experiment),
    fence(control.ref ? 'Its control, which is the code of another commit' : 'Its control', result.diff ?? ''),
    arm('On the project as it is', result.asIs, timeoutMs),
    arm('Under the control', result.control, timeoutMs),
  )
}

const TEXTS = ['command', 'tool', 'quote', 'output', 'changed', 'scratch']

/** Only fields that the engine checked or attached: any other could carry a skeptic's argument. */
function describeCitation(citation, index, all) {
  const { path, line, command, code, url, absent, screenshot } = citation
  const source = JSON.stringify({ path, line: path && line, code: command && code, url, absent, screenshot })
  const texts = TEXTS.filter(key => citation[key]).map(key => {
    const first = all.findIndex(other => other[key] === citation[key])
    return first < index && citation[key].length > REPEATED
      ? `${key}: as in citation ${first + 1}`
      : fence(key, citation[key])
  })
  return paragraphs(`# Citation ${index + 1}`, source !== '{}' && fence('source', source), ...texts)
}

async function examine(claim, experiments, citations, { fault, ...options }) {
  const prompt = paragraphs(
    fence(fault ? 'The claim is that this fault is real' : 'The claim', claim),
    ...experiments.map((experiment, index) => describeExperiment(experiment, index, fault)),
    ...citations.map(describeCitation),
    '# Your task',
    fault && claim.also && ALSO,
    experiments.length && UPHOLD,
    READ,
  )
  const numbers = listOf({ type: 'integer', minimum: 1, maximum: experiments.length })
  const schema = shape({
    reason: 'What the exhibits show and what they lack, in one to three sentences.',
    ...(experiments.length ? { upheld: { ...numbers, description: 'The experiments that you uphold.' } } : {}),
    outcome: { ...oneOf(...OUTCOMES), description: 'What the citations show by themselves.' },
  })
  const asked = agent(prompt, { ...options, agentType: 'flowrun:examiner', readOnly: true, schema })
  const answer = await asked.catch(() => null)
  return { ...answer, call: asked.call }
}

/**
 * What a finding needs beside its title. `experiments` are those that the engine ran, each with its `result`.
 * `options` go to the examiner.
 */
export async function settle(claim, votes, experiments, given = {}) {
  const { rule = majority, fault = false, require, admits = () => true, ...options } = given
  const read = { ...decide(votes, rule), basis: 'reading' }
  const unverified = (reason, more) => ({ ...read, outcome: 'unverified', evidence: [], reason, ...more })
  const trustsReading = require !== 'experiment'
  const conclusive = experiments.filter(({ result }) => result.outcome !== 'inconclusive')
  const unproven = 'An experiment is required, and none was upheld.'
  if (!conclusive.length && read.outcome === 'unverified') return read
  if (!conclusive.length && !trustsReading) return unverified(unproven)

  const counts = citation => citation.checked === true && admits(citation)
  const cited = votes.flatMap(cast => cast.evidence.filter(counts).slice(0, CITED_BY_EACH))
  const citations = dedupe(cited, citation => describeCitation(citation, 0, [citation]))
  const { call, outcome, reason, upheld = [] } = await examine(claim, conclusive, citations, { fault, ...options })
  if (!outcome) return unverified('The examiner gave no answer.')

  const standing = conclusive.filter((_, index) => upheld.includes(index + 1))
  // A case in which the code misbehaves outranks any in which it behaves.
  const experiment = standing.find(({ result }) => result.outcome === 'fails') ?? standing[0]
  if (experiment) {
    const shown = shows(experiment, fault)
    if (experiment.result.outcome === 'passes' && ![shown, 'unverified'].includes(outcome)) {
      const why = `An experiment passed, but the citations show a case that goes against it. ${reason}`
      return unverified(why, { examiner: { call, outcome, reason } })
    }
    const examiner = { call, outcome: shown, reason, reading: outcome }
    return { ...decide(votes, () => shown), basis: 'experiment', reason, experiment, examiner }
  }
  const examiner = { call, outcome, reason }
  if (!trustsReading) return unverified(unproven, { examiner })
  if (outcome === read.outcome && citations.length) return { ...read, examiner }
  return unverified(`The evidence does not bear the votes out. ${reason}`, { examiner })
}
