import { attempt, conclude, fence, findingSchema, shape, trial, untilClean, verdictSchema } from 'flowrun'
import { unseenNote, unseenSource } from './lib/change/showing.js'
import { hiddenIn, readWhole } from './lib/change/whole.js'
import { describePaths, sourceFiles } from './lib/files.js'
import { asOne, mergeByCode } from './lib/merge.js'
import { concludeEmpty } from './lib/result.js'
import { OUTCOMES, withOutcome } from './lib/rules.js'
import { listOf, oneOf } from './lib/shapes.js'
import { count, paragraphs, shellWord, shorten } from './lib/text.js'

export const meta = {
  name: 'audit',
  description: 'Audit each file with a cheap model, refute with a strong one, and repeat until clean',
  whenToUse: 'To sweep a whole code base for faults without drowning in false alarms',
  phases: [
    { title: 'Audit', detail: 'One auditor for each file, or each part of a long one' },
    { title: 'Refute', detail: 'A refuter and an examiner for each finding' },
  ],
  args: {
    type: 'object',
    additionalProperties: false,
    properties: {
      paths: {
        type: 'array',
        items: { type: 'string' },
        default: ['.'],
        description: 'Files, folders or globs. Ignored, binary and generated files are left out.',
      },
      focus: { type: 'string', description: 'What to look for. Default: faults of every kind.' },
      auditor: { type: 'string', default: 'haiku', description: 'The model that reads each file.' },
      refuter: { type: 'string', default: 'opus', description: 'The model that judges each finding.' },
      maxPasses: { type: 'integer', minimum: 1, default: 3, description: 'The most passes over the files.' },
      require: {
        type: 'string',
        enum: ['reading', 'experiment'],
        default: 'reading',
        description: 'With experiment, a verdict that rests only on reading is unverified.',
      },
      test: { type: 'string', description: "The command of the project's tests, for the refuters to know." },
      askAbove: {
        type: 'integer',
        minimum: 0,
        default: 300,
        description: 'With more files than this, ask before anything is spent.',
      },
      allowEmpty: { type: 'boolean', default: false, description: 'Pass when there is no file to audit.' },
    },
  },
}

const AUDIT = `Audit the one file that is shown below. Read all that is shown, to the last line, and ask of each
part: which input, state or failure makes this do the wrong thing? Report faults in behaviour, not style.
Look at other files only to understand this one, and report nothing that lies in them. You have no shell
for this task: whoever judges your reports will run the code.`

const REFUTE = `The claim is a fault, reported by an auditor who read only one file. Most such reports are
wrong. Go through it in this order:

1. The line: is that code there, and does it do what the report says?
2. Reachability: can any real input or state get there?
3. Guards: does a check, a type, a lock or a handler elsewhere prevent the harm?
4. Callers: do they all avoid the case?
5. Configuration: is it off, or safe, in every setting that is really used?

"confirmed" means that the fault is real and passed all five. If it is real but on another line of the file,
confirm it and give the right line. Set the severity yourself. Reports under "also" are about the same code:
confirm if any of them is real, and say which.`

const { path: _, ...fields } = findingSchema.properties
const category = oneOf('logic', 'security', 'errors', 'concurrency', 'resources', 'performance', 'other')
const REPORT = shape({ findings: listOf(shape({ ...fields, category })) })
const VERDICT = shape({ line: fields.line, severity: fields.severity }, verdictSchema)

// Titles differ from one pass to the next, so a fault is known by its kind and its code.
const identity = ({ path, line, category, code }) => `${path}:${line} ${category} ${code.replace(/\s/g, '')}`
const wording = one => `${identity(one)} ${one.title}`
const grade = one => `${identity(one)} ${one.severity}`

const brief = args.focus && `The owner wants this audit to look for: ${args.focus}`
const settled = new Set()
// A report that was refuted says nothing of another on its line, and a nit nothing of a graver one.
const keyOf = (one, { outcome, severity } = one) =>
  (outcome !== 'confirmed' ? wording : severity === 'P3' ? grade : identity)(one)
const isOpen = one => ![identity, wording, grade].some(key => settled.has(key(one)))
const contents = new Map()
let missed = []

async function audit(path, lines, part, known, pass) {
  const reported = known.map(({ line, title }) => `line ${line}: ${title}`).join('\n')
  const prompt = paragraphs(
    AUDIT,
    brief,
    fence('The file', path),
    part && `It is long, and others have the rest. Yours is part ${part}.`,
    fence('Its lines, each after its number', lines),
    reported && fence('Already reported, so look for what these missed', reported),
  )
  return attempt(prompt, {
    label: `audit ${path}${part ? `, part ${part}` : ''} (pass ${pass})`,
    phase: 'Audit',
    agentType: 'flowrun:finder',
    // One command would make its answer rest on the whole tree, and --reuse would pay again after any change.
    tools: ['Read', 'Glob', 'Grep'],
    model: args.auditor,
    schema: REPORT,
  })
}

async function refute(raised, pass) {
  const { title, path, line, category, severity, description, code, also } = raised
  const judged = await trial(
    { title, path, line, description, code, also },
    {
      angles: { refuter: REFUTE },
      fault: true,
      require: args.require,
      test: args.test,
      label: `refute ${path}:${line} (pass ${pass})`,
      phase: 'Refute',
      model: args.refuter,
      schema: VERDICT,
    },
  )
  const [cast] = judged.votes
  const corrected =
    judged.outcome === 'confirmed' && cast.outcome === 'confirmed' ? { line: cast.line, severity: cast.severity } : {}
  const finding = { title, path, line, category, severity, description, code, also, ...corrected, ...judged }
  if (finding.outcome !== 'unverified') settled.add(keyOf(raised, finding)).add(keyOf(finding))
  return finding
}

/** One file's part of a pass. What an earlier pass left unverified gets another refuter. */
async function sweep(path, known, pass) {
  if (!contents.has(path)) contents.set(path, await readWhole(path))
  const { pieces } = contents.get(path)
  const reports = await Promise.all(pieces.map((lines, index) => audit(path, lines, pieces.length > 1 && index + 1, known, pass)))
  if (!reports.every(Boolean)) missed.push(path)
  const raised = reports.flatMap(report => report?.findings ?? []).map(finding => ({ ...finding, path }))
  const open = withOutcome(known, 'unverified')
    .filter(isOpen)
    .map(old => asOne([old, ...raised.filter(one => identity(one) === identity(old))]))
  const fresh = raised.filter(one => isOpen(one) && !open.some(other => identity(other) === identity(one)))
  const findings = await Promise.all([...open, ...mergeByCode(fresh)].map(one => refute(one, pass)))
  // A report that was merged into another is judged with that, and not again.
  for (const one of fresh) {
    const into = findings.find(({ also }) => also?.some(({ title }) => title === one.title))
    if (into && into.outcome !== 'unverified') settled.add(keyOf(one, into))
  }
  return findings
}

phase('Audit')
const files = await sourceFiles(args.paths)
const hidden = await hiddenIn(args.paths)
if (!files.length && !hidden.length) return concludeEmpty(`No file to audit in ${describePaths(args.paths)}.`, args.allowEmpty)

const most = count(files.length * args.maxPasses, 'agent')
const agents =
  args.maxPasses > 1
    ? `${count(files.length, 'agent')} in each pass, and up to ${most} in ${args.maxPasses} passes`
    : most
const plan = `${count(files.length, 'file')} to audit: that is ${agents}, plus one for each finding. Most findings then meet an examiner, and a long file takes several auditors.`
log(plan)
const large = files.length > args.askAbove
if (large && (await flow.ask(`${plan} Go on?`, { choices: ['yes', 'no'] })) !== 'yes') {
  return conclude({
    headline: 'Nothing was audited.',
    notes: [plan, 'Name a folder or a glob to audit fewer.'],
  })
}

async function onePass(pass, known) {
  missed = []
  const byFile = Map.groupBy(known, finding => finding.path)
  const findings = (await Promise.all(files.map(path => sweep(path, byFile.get(path) ?? [], pass)))).flat()
  return { findings, complete: !missed.length && !withOutcome(findings, 'unverified').length }
}

const swept = await untilClean(onePass, { maxPasses: args.maxPasses, key: one => keyOf(one) })
const { converged, passes } = swept
// An unverified finding that a later refuter moved to another line is there under both.
const findings = swept.findings.filter(one => one.outcome !== 'unverified' || isOpen(one))
const [confirmed, refuted, unverified] = OUTCOMES.map(outcome => withOutcome(findings, outcome))
const funnel = {
  raised: findings.length,
  confirmed: confirmed.length,
  refuted: refuted.length,
  unverified: unverified.length,
}
const counts = Object.entries(funnel).map(([stage, number]) => `${number} ${stage}`)
const unseen = [...hidden, ...files.flatMap(path => contents.get(path).unseen ?? [])]
const [left] = unseenSource(unseen)
const result = conclude({
  findings,
  outcome: confirmed.some(one => one.severity !== 'P3') ? 'rejected' : converged && !left ? 'confirmed' : 'unverified',
  headline: `${count(files.length, 'file')}: ${counts.join(', ')}.`,
  sections: { Confirmed: confirmed, Unverified: unverified },
  notes: [
    converged
      ? `Pass ${passes} was complete and confirmed nothing new.`
      : `Ran out after ${count(passes, 'pass', 'passes')} with no clean one, so there may be more faults.`,
    missed.length && `Not read in the last pass: ${shorten(missed.sort().join(', '), 300)}`,
    unseenNote(unseen),
    left && `To leave a file out on purpose, add -a ${shellWord(`paths=:!${left}`)}.`,
  ],
})
return { ...result, funnel, passes, converged, unseen }
