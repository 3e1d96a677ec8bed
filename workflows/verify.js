import { attempt, check, conclude, dedupe, recompute, shape, trial } from 'flowrun'
import { findChange } from './lib/change.js'
import { showChange, unseenNote, unseenSource } from './lib/change/showing.js'
import { checkCell } from './lib/checks.js'
import { readClaims } from './lib/claims.js'
import { draft } from './lib/draft.js'
import { cites } from './lib/files.js'
import { concludeEmpty, tally } from './lib/result.js'
import { unanimous } from './lib/rules.js'
import { listOf } from './lib/shapes.js'
import { count, paragraphs } from './lib/text.js'
import { decide } from './lib/votes.js'

export const meta = {
  name: 'verify',
  description: "Settle claims by their checks, by skeptics' experiments, or by two votes of three",
  whenToUse: 'Before you believe a report, or as the gate of a pull request',
  phases: [
    { title: 'Collect', detail: 'Read the claims, or draw them from the change' },
    { title: 'Verify', detail: 'For each claim a check, or three skeptics and an examiner' },
  ],
  args: {
    type: 'object',
    additionalProperties: false,
    properties: {
      claims: {
        type: 'array',
        items: { type: ['string', 'object'] },
        description: 'Claims, or Markdown, JSON or CSV files of them; - for standard input. With none, they are drawn from the change.',
      },
      base: {
        type: 'string',
        minLength: 1,
        description: 'Take the change since this branch or commit. Default: uncommitted work, else the last commit.',
      },
      models: {
        type: 'array',
        items: { type: 'string', pattern: '^[^,]+$' },
        default: ['inherit', 'opus'],
        description: 'The models of the skeptics, taken in turn.',
      },
      require: {
        type: 'string',
        enum: ['reading', 'experiment'],
        default: 'reading',
        description: 'With experiment, a verdict that rests only on reading is unverified.',
      },
      draft: {
        type: 'boolean',
        default: false,
        description: 'First try a test that one call with no tools drafts. The skeptics get the claims that this leaves.',
      },
      skeptics: {
        type: 'boolean',
        default: true,
        description: 'With false, a claim that no check or draft settles is unverified, and costs no more.',
      },
      test: { type: 'string', description: "The command of the project's tests, for the skeptics to know." },
      timeoutMs: {
        type: 'integer',
        minimum: 1,
        default: 600000,
        description: 'How long one check, or one run of an experiment, may take.',
      },
      allowEmpty: { type: 'boolean', default: false, description: 'Pass when there is nothing to verify.' },
    },
  },
}

const DRAW = `List the claims that this change makes: what must be true for it to be correct and complete.

- What it says that it does, in its messages, comments, docs and the names of its tests.
- What it takes for granted: that the callers of what it altered still work, that what it removed was
  unused, that its tests would fail without it.

Word each claim so that it is true if the change is good, and so that someone who has only the repository
can prove it false. "parse_date() in dates.py returns None for an empty string" is a claim; "dates are
handled better" is not. Include the claims that you doubt. Leave out taste, and what merely restates the
diff. Cover every changed behaviour with as few claims as that takes, the weightiest first.`

/** The claims of each part of the change, with that part as their `context`. Null for a part whose agent was lost. */
async function drawClaims({ text }, index, parts) {
  const drawn = await attempt(paragraphs(text, change.intent, DRAW), {
    label: parts.length > 1 ? `draw claims, part ${index + 1}` : 'draw claims',
    agentType: 'flowrun:finder',
    schema: shape({ claims: listOf(shape({ claim: 'One statement that stands alone.' })) }),
  })
  // Only the text is taken: a check counts because the user wrote it, so no model may supply one.
  return drawn && drawn.claims.map(({ claim }) => ({ claim, context: text }))
}

async function runCheck({ check: command, expect, exit, tolerance, inCells }) {
  const asText = inCells && expect !== undefined ? checkCell : check
  const options = { exit, timeoutMs: args.timeoutMs }
  const cast = await (tolerance === undefined
    ? asText(command, { ...options, expect })
    : recompute(expect, command, { ...options, tolerance }))
  return { ...decide([cast]), basis: 'check' }
}

phase('Collect')
const given = args.claims !== undefined
const otherwise = 'Give the claims as text or in a file.'
const change = given && !args.base ? null : await findChange(args.base, { otherwise })
const subject = change?.subject
const shown = change && (await showChange(change))
// Claims that were given are the subject themselves, and the change only helps to judge them.
const unseen = given ? [] : shown.unseen
const about = result => (change ? { ...result, subject, unseen } : result)
if (!given && !change.files.length && !unseen.length) {
  return about(concludeEmpty(`Nothing to verify: ${subject.name} is empty.`, args.allowEmpty))
}
const drawn = given ? [] : await Promise.all(shown.parts.map(drawClaims))
const claims = given ? await readClaims(args.claims, args) : dedupe(drawn.flatMap(part => part ?? []), 'claim')
const lost = drawn.flatMap((part, index) => (part ? [] : [index + 1]))
if (lost.length && lost.length === drawn.length) {
  return about(conclude({ headline: `The agent that draws claims from ${subject.name} gave no answer.` }))
}
const notes = [
  lost.length && `No claims were drawn from part ${lost.join(', ')} of the change, since the agent was lost.`,
  unseenNote(unseen),
]
const isWhole = !lost.length && !unseenSource(unseen).length
if (!claims.length) {
  const headline = 'Nothing to verify: no claims were found.'
  return about(isWhole ? concludeEmpty(headline, args.allowEmpty) : conclude({ headline, notes }))
}

phase('Verify')
const { models, require, test, timeoutMs: experimentMs } = args
const background = shown?.parts.length === 1 ? shown.parts[0].text : shown?.overview
const shared = { models, require, test, experimentMs }
const unheard = { outcome: 'unverified', basis: 'reading', reason: 'No check or drafted test settles it.', votes: [], evidence: [] }
const leave = args.skeptics ? trial : () => unheard
const findings = await Promise.all(
  claims.map(async (item, index) => {
    const { claim, path, line } = item
    const admits = citation => !cites(citation, path)
    const label = `claim ${index + 1}`
    const drafted = args.draft && !item.check && (await draft(claim, { source: path, model: models[0], label, experimentMs }))
    const judged = await (item.check
      ? runCheck(item)
      : drafted || leave(claim, { ...shared, context: given ? background : item.context, admits, label }))
    return { title: claim, path, line, ...judged }
  }),
)

const from = given ? '' : ` drawn from ${subject.name}`
const headline = `${count(findings.length, 'claim')}${from}: ${tally(findings)}.`
const outcome = unanimous([...findings, { outcome: isWhole ? 'confirmed' : 'unverified' }])
return about(conclude({ findings, outcome, headline, notes }))
