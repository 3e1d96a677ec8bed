import { attempt, conclude, dedupe, escapeMarkdown, evidenceSchema, fence, findingSchema, shape, vote } from 'flowrun'
import { isQuoted, isSound, withRef } from './lib/citations.js'
import { settle } from './lib/examiner.js'
import { textOrFile } from './lib/files.js'
import {
  REPRODUCTION,
  citationOf,
  failed,
  fixScript,
  objection,
  reproduce,
  reproductionScript,
} from './lib/reproduction.js'
import { place, reasonOf } from './lib/result.js'
import { listOf } from './lib/shapes.js'
import { count, paragraphs, shorten } from './lib/text.js'
import { asVote, decide } from './lib/votes.js'

export const meta = {
  name: 'root-cause',
  description: 'Find why something fails: hypotheses meet adversaries, and the survivors are reproduced and scored',
  whenToUse: 'When you have a symptom, and the first explanation that comes to mind is not good enough',
  phases: [
    { title: 'Investigate', detail: 'Hypotheses from the logs and the code' },
    { title: 'Refute', detail: 'An adversary for each' },
    { title: 'Assess', detail: 'Five questions, an experiment and an examiner for each survivor' },
    { title: 'Report', detail: 'The cause, its evidence and a reproduction' },
  ],
  args: {
    type: 'object',
    additionalProperties: false,
    required: ['symptom'],
    properties: {
      symptom: { type: 'string', minLength: 1, description: 'What goes wrong, as text or in a file.' },
      logs: { type: 'array', items: { type: 'string' }, description: 'Log files or folders to start from.' },
      reproduce: {
        type: 'string',
        description: 'A command that fails while the symptom is there. Default: the assessor writes one.',
      },
      threshold: {
        type: 'integer',
        minimum: 1,
        maximum: 5,
        default: 4,
        description: 'How many of five questions a cause must pass.',
      },
      rounds: { type: 'integer', minimum: 1, default: 3, description: 'How often to investigate at most.' },
      model: { type: 'string', default: 'opus', description: 'The model of those who judge the hypotheses.' },
      timeoutMs: {
        type: 'integer',
        minimum: 1,
        default: 600000,
        description: 'How long one run of a reproduction may take.',
      },
    },
  },
}

const INVESTIGATE = `Find what could cause this symptom. Start from the first thing that went wrong in the logs, which
is seldom the loudest, and follow it back through the code, the configuration and the recent history.

Give up to five hypotheses that really differ, the likeliest first. Each names one fault, where it is, and the
steps by which it leads to the symptom. Go down to the thing that one would change: "the value is null" is a
symptom, and the line that lets it be null is a cause.`

const AGAIN = `Earlier hypotheses fell short, as shown below. Do not bring back one that was disproved. Ask what its
disproof tells you, and look where nobody has looked. One that was only unproven may return, made more exact.`

const REFUTE = `Someone claims that the hypothesis below is the cause of this symptom. Try to refute it. If it were
true, what else would have to be so? Look for that. Does the code it blames really run, with these inputs and
settings, before the symptom shows? Does the symptom also occur where it does not apply? A real fault that is
not the cause of this symptom is rejected.`

const ASSESS = `Assess whether the hypothesis below is the root cause. Take nobody's word: answer each question from
what you see yourself, and answer no unless you can cite why it is yes. Output does not count once you have
changed the project's files, so try your fix with the Experiment tool, as the edits of its control.

Your reproduction and your fix will be run again without you, in a fresh copy of the project that has your
\`files\` and nothing else that you made. The reproduction must run the project's own code, fail because of the
symptom and print it. It must pass with the fix. The fix must change only what the hypothesis blames, and never
a test. An examiner will see those runs and your citations, and never your reasoning.`

const DRAFT = `Write a short report for the engineer who must mend this. Use only the facts below, and keep their
paths, numbers and names exact. Say what is wrong, and nothing about how it was found or who looked. The
evidence and the reproduction are printed under your text, so do not repeat them.`

const HAND_OVER = `The cause of this symptom is not known. Write a note for the engineer who takes it from here: what is
ruled out, what is still open, and the one thing to try next. Call nothing the cause, and say nothing of method.`

const QUESTIONS = {
  reproduced: 'Did you make the very symptom happen, and not some other failure?',
  chain: 'Does each step from the fault to the symptom hold, with none assumed?',
  whole: 'Does it explain all of the symptom, including when and where it does not occur?',
  rivals: 'Are the rival explanations ruled out, those shown and any that you can think of?',
}

const answerTo = description =>
  shape({ evidence: withRef(evidenceSchema), reason: 'Why.', yes: { type: 'boolean' } }, { description })
const ASSESSMENT = shape({
  ...Object.fromEntries(Object.entries(QUESTIONS).map(([name, question]) => [name, answerTo(question)])),
  ...REPRODUCTION,
})

const statement = ({ title, path, line, mechanism }) => `${title}\nWhere: ${place({ path, line })}\nHow: ${mechanism}`
const fate = one => `${statement(one)}\n${one.outcome === 'rejected' ? 'Disproved' : 'Unproven'}: ${one.gap}`

async function investigate(round, earlier) {
  const history = earlier.length && paragraphs(AGAIN, ...earlier.map(one => fence('An earlier hypothesis', fate(one))))
  const hypothesis = shape({
    title: 'The fault in one sentence.',
    path: 'The file that holds it.',
    line: { type: 'integer', minimum: 1 },
    mechanism: 'The steps from the fault to the symptom.',
    severity: findingSchema.properties.severity,
  })
  const found = await attempt(paragraphs(problem, INVESTIGATE, history), {
    label: `investigator ${round}`,
    agentType: 'flowrun:finder',
    schema: shape({ hypotheses: { ...listOf(hypothesis), maxItems: 5 } }),
  })
  const disproved = earlier.filter(one => one.outcome === 'rejected').map(one => one.title)
  return dedupe(found?.hypotheses ?? [], 'title')
    .filter(({ title }) => !disproved.includes(title))
    .map(({ title, path, line, mechanism, severity }, index) => {
      return { id: `${round}.${index + 1}`, title, path, line, mechanism, severity }
    })
}

async function refute(one) {
  const prompt = paragraphs(problem, REFUTE, fence('The hypothesis', statement(one)))
  const judged = decide([await vote(prompt, { voter: 'adversary', label: `adversary ${one.id}`, model: args.model })])
  return { ...one, ...judged, basis: 'reading', gap: reasonOf(judged) }
}

function askAssessor(one, all) {
  const rivals = all.filter(other => other !== one).map(other => other.title)
  const prompt = paragraphs(
    problem,
    ASSESS,
    fence('The hypothesis', statement(one)),
    rivals.length && fence('Its rivals', rivals.join('\n')),
  )
  const options = { label: `assessor ${one.id}`, agentType: 'flowrun:experimenter', model: args.model }
  return attempt(prompt, { ...options, schema: ASSESSMENT, evidence: true })
}

/** The assessor's vote. A yes needs a citation, and the runs outrank the score. */
function scored(answers, ran, flips) {
  const backed = ({ yes, evidence }) =>
    yes && asVote('assessor', { outcome: 'confirmed', evidence }, isSound).outcome === 'confirmed'
  const passes = Object.fromEntries(Object.keys(QUESTIONS).map(name => [name, backed(answers[name])]))
  // Any command can be made to fail, so only the user's counts without a fix that makes it pass.
  passes.reproduced &&= flips || Boolean(args.reproduce && failed(ran))
  passes.fixed = passes.reproduced && flips
  const score = Object.values(passes).filter(Boolean).length
  const against = ran && objection(ran)
  const lacking = Object.keys(passes).filter(name => !passes[name])
  const gaps = lacking.map(name => `${name}: ${answers[name]?.yes === false ? answers[name].reason : 'not shown.'}`)
  const cited = Object.keys(QUESTIONS).flatMap(name => answers[name].evidence.filter(isSound))
  const cast = {
    voter: 'assessor',
    outcome: score >= args.threshold && !against ? 'confirmed' : 'unverified',
    reason: [`Passed ${score} of 5 questions.`, against, ...gaps].filter(Boolean).join(' '),
    evidence: dedupe([...(passes.reproduced ? [citationOf(ran)] : []), ...cited]),
    ...(ran && { experiment: { call: ran.call, outcome: ran.result.outcome, reason: ran.result.reason } }),
  }
  return { score, passes, cast }
}

async function assess(one, all) {
  const answers = await askAssessor(one, all)
  if (!answers) return { ...one, outcome: 'unverified', evidence: [], gap: 'The assessor gave no answer.' }

  // A new file could change what the user's command does.
  const proposed = args.reproduce ? { ...answers, reproduction: args.reproduce, files: {} } : answers
  const options = { label: `experiment ${one.id}`, timeoutMs: args.timeoutMs }
  const ran = proposed.reproduction.trim() ? await reproduce(proposed, options) : null
  const shown = ran?.result.outcome === 'fails' ? [ran] : []

  const claim = paragraphs(statement(one), `It is the cause of this symptom:\n${symptom}`)
  const hoped = scored(answers, ran, shown.length > 0)
  const judged = await settle(claim, [hoped.cast], shown, {
    fault: true,
    label: `examiner ${one.id}`,
    model: args.model,
  })
  // A flip that the examiner did not uphold earns nothing.
  const { score, passes, cast } = scored(answers, ran, judged.basis === 'experiment')
  const gap = [cast.reason, judged.basis === 'reading' && (judged.reason ?? judged.examiner?.reason)]
    .filter(Boolean)
    .join(' ')
  return {
    ...one,
    ...judged,
    ...{ score, passes, gap, reason: gap, evidence: cast.evidence, votes: [cast, ...one.votes] },
    outcome: cast.outcome === 'confirmed' ? judged.outcome : 'unverified',
    reproduction: passes.reproduced ? reproductionScript(ran) : null,
    fix: passes.fixed ? fixScript(ran) : null,
  }
}

function quoted({ path, line, command, url, tool, quote }) {
  const source = path ? place({ path, line }) : (command ?? url ?? tool)
  return `- ${escapeMarkdown(`${shorten(source, 80)}: ${shorten(command ? quote.slice(-160) : quote, 160)}`)}`
}

async function report(cause) {
  const facts = paragraphs(
    fence('The symptom', symptom),
    fence('The cause', statement(cause)),
    fence(
      'The evidence',
      cause.evidence.map(({ checked, ref, ...citation }) => citation),
    ),
    cause.fix
      ? fence('An edit that removes the symptom', cause.experiment.result.diff)
      : 'No remedy has been tried. Say so if you suggest one.',
  )
  const draft = await attempt(paragraphs(DRAFT, facts), {
    label: 'drafter',
    agentType: 'flowrun:writer',
    schema: shape({
      explanation: 'How the fault leads to the symptom, in under 120 words of plain text.',
      remedy: 'What to change, in a sentence or two.',
    }),
  })
  const quotes = cause.evidence.filter(isQuoted).map(quoted)
  const steps = cause.reproduction?.replace(/^/gm, '    ') ?? 'It was not reproduced.'
  return paragraphs(
    escapeMarkdown(draft?.explanation ?? cause.mechanism),
    quotes.length && paragraphs('**Evidence**', dedupe(quotes).slice(0, 5).join('\n')),
    paragraphs('**Reproduction**', steps),
    draft && paragraphs('**Remedy**', escapeMarkdown(draft.remedy)),
  )
}

async function handOver(tried) {
  const leads = tried.map(one => fence('A possible cause', fate(one)))
  const draft = await attempt(paragraphs(HAND_OVER, fence('The symptom', symptom), ...leads), {
    label: 'drafter',
    agentType: 'flowrun:writer',
    schema: shape({ note: 'Under 120 words of plain text.' }),
  })
  return draft ? escapeMarkdown(draft.note) : ''
}

const { text: symptom } = await textOrFile(args.symptom, 'symptom file')
if (!symptom.trim()) throw new Error('The symptom is empty. Say what goes wrong.')
const problem = paragraphs(
  fence('The symptom', symptom),
  args.logs?.length && fence('Logs to start from', args.logs.join('\n')),
  args.reproduce && fence('A command that fails while the symptom is there', args.reproduce),
)

const tried = []
let cause
let round = 0
while (!cause && round++ < args.rounds) {
  phase('Investigate')
  const fresh = await investigate(round, tried)
  phase('Refute')
  const challenged = await Promise.all(fresh.map(refute))
  phase('Assess')
  const all = [...tried, ...challenged]
  tried.push(...(await Promise.all(challenged.map(one => (one.outcome === 'confirmed' ? assess(one, all) : one)))))
  cause = tried.filter(one => one.outcome === 'confirmed').toSorted((a, b) => b.score - a.score)[0]
}

phase('Report')
const findings = tried.map(({ id, gap, ...finding }) => finding)
if (!cause) {
  const headline = `No cause was established: ran out after ${count(args.rounds, 'round')}.`
  return conclude({ findings, outcome: 'unverified', headline, body: tried.length ? await handOver(tried) : '' })
}
const others = tried.filter(one => one !== cause && one.outcome === 'confirmed' && one.title !== cause.title)
return conclude({
  findings,
  outcome: 'confirmed',
  headline: `Root cause, at ${place(cause)}: ${cause.title}`,
  body: await report(cause),
  sections: {},
  notes: others.map(one => `Also a cause, at ${place(one)}: ${one.title}`),
})
