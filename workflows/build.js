import { attempt, check, compare, conclude, fence, retry } from 'flowrun'
import { toNumber } from './lib/checks.js'
import { guard } from './lib/guard.js'
import { abstention, decide } from './lib/votes.js'
import { concludeDenied } from './lib/result.js'
import { count, paragraphs, shorten, uncoloured } from './lib/text.js'

export const meta = {
  name: 'build',
  description: 'A builder works until a check that it cannot change passes; its own report counts for nothing',
  whenToUse: 'When a command can tell whether the work is right',
  phases: [
    { title: 'Prepare', detail: 'Protect the check, and run it before any work' },
    { title: 'Build', detail: 'Work, check, and send a failure back with its numbers' },
  ],
  args: {
    type: 'object',
    additionalProperties: false,
    required: ['task'],
    properties: {
      task: { type: 'string', minLength: 1, description: 'What to build, in the workspace itself.' },
      check: {
        type: 'string',
        description: 'A command that exits 0 when the work is right. With no check, nothing is built or approved.',
      },
      figures: {
        type: 'string',
        description:
          "A command that prints the work's figures, as a number, JSON or text. The check must then print the right ones, and runs before the builder starts.",
      },
      tolerance: { type: 'number', minimum: 0, default: 0, description: 'How far a figure may be off.' },
      protect: {
        type: 'array',
        items: { type: 'string', pattern: '^[^,]+$' },
        description:
          "More paths that the builder cannot change, such as the check's inputs. Tests and what the check names are protected already.",
      },
      editable: {
        type: 'array',
        items: { type: 'string', pattern: '^[^,]+$' },
        description: 'Paths that the check names, but that are the work.',
      },
      attempts: {
        type: 'integer',
        minimum: 1,
        default: 3,
        description: 'How often the builder tries before a person is asked.',
      },
      timeoutMs: { type: 'integer', minimum: 1, default: 600000, description: 'How long one command may take.' },
    },
  },
}

const RULES = `When you finish, a script runs the check on the files as you left them. Only that decides: your
report is not read. Work the answer out from the inputs, so that it would be right for other inputs too. Do
not copy values from the check or its output into the work.`

const MEND = `The last attempt is still in the workspace, and it failed as shown below. Find the cause of the
difference before you edit, and do not repeat what was already tried.`

/** What a command prints, ready to compare, with the citation of that. What was built is often ignored by git. */
async function figuresOf(command) {
  const { code, stdout, stderr, timedOut, truncated } = await flow
    .exec(command, { timeoutMs: args.timeoutMs, local: true })
    .catch(error => ({ code: 126, stdout: '', stderr: error.message }))
  const text = stdout.trim()
  const cited = { command, quote: uncoloured(text || stderr.trim()).slice(-4000), checked: true }
  if (code !== 0) return { cited, fault: `"${command}" ${timedOut ? 'timed out' : `exited with code ${code}`}.` }
  if (!text || truncated) return { cited, fault: `"${command}" printed ${text ? 'too much to compare' : 'nothing'}.` }
  // A bare number stays text, so that 60.80 is shown with its last digit.
  if (!Number.isNaN(toNumber(text))) return { cited, value: text }
  try {
    return { cited, value: { figures: JSON.parse(text) } }
  } catch {
    return { cited, value: { figures: text } }
  }
}

/** The check's vote on the workspace as it is now. */
async function judge(truth) {
  if (!truth) return check(args.check, { timeoutMs: args.timeoutMs })
  const { value, cited, fault } = await figuresOf(args.figures)
  const verdict = fault ? { outcome: 'rejected', reason: fault } : compare(value, truth.value, args)
  return { voter: 'check', ...verdict, evidence: [cited, truth.cited] }
}

const describe = ({ reason, evidence }) => paragraphs(reason, evidence[0]?.quote)

phase('Prepare')
if (!args.check?.trim()) {
  return conclude({ headline: 'There is no check, so nothing could be approved. Give one with -a check=COMMAND.' })
}
const { options, notice } = await guard(args)
if (!(await flow.need('write'))) return concludeDenied('write', 'for the builder to change files')
// Worked out now, from the inputs as the user left them, so that no builder can move the target.
const truth = args.figures ? await figuresOf(args.check) : null
if (truth?.fault) return conclude({ headline: `Nothing was built: ${truth.fault}`, notes: [truth.cited.quote] })
const before = await judge(truth)

phase('Build')
const brief = paragraphs(
  `The task:\n${args.task}`,
  fence('The check', args.check),
  truth && fence('The command that must print the same figures as the check', args.figures),
  notice,
  RULES,
)
const runs = []

async function work(advice) {
  const number = runs.length + 1
  const failure = runs.length && paragraphs(MEND, fence('What the check found', describe(runs.at(-1))))
  const prompt = paragraphs(brief, failure, advice && `Advice from the person who set the task:\n${advice}`)
  const report = await attempt(prompt, { ...options, label: `builder ${number}`, agentType: 'flowrun:builder' })
  // A check that passed from the start says nothing about a builder that died.
  const unknown = report === null && before.outcome === 'confirmed'
  const run = unknown ? abstention('builder', 'The builder gave no answer.') : await judge(truth)
  log(`Attempt ${number}: ${run.reason}`)
  runs.push({ ...run, voter: `${run.voter}, attempt ${number}` })
  return run
}

const passed = run => run.outcome === 'confirmed'
let { converged } = await retry(() => work(), { attempts: args.attempts, until: passed })
if (!converged) {
  const question = `The check has not passed after ${count(runs.length, 'attempt')}. ${runs.at(-1).reason}
Give the builder advice for one last attempt, or answer "halt".`
  const advice = (await flow.ask(question)).trim()
  if (!/^"?(halt|stop|no?)?["!.]*$/i.test(advice)) converged = passed(await work(advice))
}

const last = runs.at(-1)
const finding = { title: `The work passes its check: ${shorten(args.task, 120)}`, ...decide([last]), basis: 'check' }
const after = `after ${count(runs.length, 'attempt')}`
const earlier = runs.slice(0, -1).map(run => ({ ...run, earlier: true }))
return conclude({
  findings: [{ ...finding, votes: [last, ...earlier.toReversed()] }],
  headline: `${converged ? 'The check passed' : 'Halted'} ${after}. ${last.reason}`,
  sections: {},
  notes: [
    !converged && "The builder's changes are still in the workspace, and are not approved.",
    passed(before) && 'The check also passed before the work, so it shows only that nothing it covers broke.',
  ],
})
