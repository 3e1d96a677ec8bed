import { attempt, check, conclude, dedupe, escapeMarkdown, evidenceSchema, fence, findingSchema, shape, vote } from 'flowrun'
import { textOrFile } from './lib/files.js'
import { decide } from './lib/votes.js'
import { place, reasonOf } from './lib/result.js'
import { listOf } from './lib/shapes.js'
import { count, paragraphs, shorten } from './lib/text.js'

export const meta = {
  name: 'root-cause',
  description: 'Find why something fails: hypotheses meet adversaries, and the survivors are reproduced and scored',
  whenToUse: 'When you have a symptom, and the first explanation that comes to mind is not good enough',
  phases: [
    { title: 'Investigate', detail: 'Hypotheses from the logs and the code' },
    { title: 'Refute', detail: 'An adversary for each' },
    { title: 'Assess', detail: 'Five questions about each survivor' },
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
      model: { type: 'string', default: 'opus', description: 'The model of the adversaries and the assessors.' },
      timeoutMs: { type: 'integer', minimum: 1, default: 600000, description: 'How long one reproduction may take.' },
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
what you see yourself, and answer no unless you can cite why it is yes. Gather all your citations first, since
output stops counting once you change the project's files. Only then try your fix.

Your reproduction and your fix will be run again without you, in a fresh copy of the project, so they cannot use
files that you made. The reproduction must run the project's own code and fail because of the symptom. It must
pass once the fix has run. The fix must change only what the hypothesis blames, and never a test.`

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
  shape({ evidence: evidenceSchema, reason: 'Why.', yes: { type: 'boolean' } }, { description })
const ASSESSMENT = shape({
  ...Object.fromEntries(Object.entries(QUESTIONS).map(([name, question]) => [name, answerTo(question)])),
  reproduction: 'A shell command that exits non-zero while the symptom is there. Empty if you have none.',
  fix: 'A shell command that makes the smallest edit that removes the cause. Empty if you have none.',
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
  return { ...one, ...judged, gap: reasonOf(judged) }
}

/** Whether the symptom shows, and whether the fix removes it. The script runs both, and the edit is thrown away. */
async function experiment(reproduction, fix) {
  if (!reproduction) return {}
  const before = await check(reproduction, { timeoutMs: args.timeoutMs })
  if (before.outcome !== 'rejected' || !fix.trim()) return { before }
  // 126 makes the check abstain: a fix that would not apply says nothing about the cause.
  const after = await check(`(\n${fix}\n) || exit 126\n${reproduction}`, { timeoutMs: args.timeoutMs })
  return { before, after }
}

async function assess(one, all) {
  const rivals = all.filter(other => other !== one).map(other => other.title)
  const prompt = paragraphs(
    problem,
    ASSESS,
    fence('The hypothesis', statement(one)),
    rivals.length && fence('Its rivals', rivals.join('\n')),
  )
  const options = { label: `assessor ${one.id}`, agentType: 'flowrun:skeptic', model: args.model }
  const answers = await attempt(prompt, { ...options, schema: ASSESSMENT, evidence: true })
  if (!answers) return { ...one, outcome: 'unverified', evidence: [], gap: 'The assessor gave no answer.' }

  const reproduction = args.reproduce ?? answers.reproduction.trim()
  const { before, after } = await experiment(reproduction, answers.fix)
  const cited = name => answers[name].evidence.filter(citation => citation.checked === true)
  const passes = Object.fromEntries(
    Object.keys(QUESTIONS).map(name => [name, answers[name].yes && cited(name).length > 0]),
  )
  passes.reproduced &&= before?.outcome === 'rejected'
  passes.fixed = passes.reproduced && after?.outcome === 'confirmed'
  const score = Object.values(passes).filter(Boolean).length
  // What a run showed outranks the score.
  const against =
    (before?.outcome === 'confirmed' && 'The reproduction does not fail.') ||
    (after?.outcome === 'rejected' && 'The symptom is still there after the fix.')
  const lacking = Object.keys(passes).filter(name => !passes[name])
  const gaps = lacking.map(name =>
    answers[name]?.yes === false ? `${name}: ${answers[name].reason}` : `${name}: not shown.`,
  )
  const gap = [`Passed ${score} of 5 questions.`, against, ...gaps].filter(Boolean).join(' ')
  const outcome = score >= args.threshold && !against ? 'confirmed' : 'unverified'
  const evidence = dedupe([...Object.keys(QUESTIONS).flatMap(cited), ...(passes.reproduced ? before.evidence : [])])
  return {
    ...one,
    ...{ outcome, score, passes, gap, evidence },
    reproduction: passes.reproduced ? reproduction : null,
    fix: passes.fixed ? answers.fix : null,
    votes: [{ voter: 'assessor', outcome, reason: gap, evidence }, ...one.votes],
  }
}

function quoted({ path, line, command, url, quote }) {
  const source = path ? place({ path, line }) : (command ?? url)
  return `- ${escapeMarkdown(`${shorten(source, 80)}: ${shorten(command ? quote.slice(-160) : quote, 160)}`)}`
}

async function report(cause) {
  const facts = paragraphs(
    fence('The symptom', symptom),
    fence('The cause', statement(cause)),
    fence(
      'The evidence',
      cause.evidence.map(({ checked, ...citation }) => citation),
    ),
    cause.fix
      ? fence('An edit that removes the symptom', cause.fix)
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
  const quotes = cause.evidence.filter(citation => citation.quote).map(quoted)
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
