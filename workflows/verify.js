import { attempt, check, conclude, dedupe, recompute, shape, trial } from 'flowrun'
import { findChange } from './lib/change.js'
import { checkCell } from './lib/checks.js'
import { readClaims } from './lib/claims.js'
import { cites } from './lib/files.js'
import { concludeEmpty, tally } from './lib/result.js'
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

async function drawClaims(change) {
  const drawn = await attempt(paragraphs(change.text, change.intent, DRAW), {
    label: 'draw claims',
    agentType: 'flowrun:finder',
    schema: shape({ claims: listOf(shape({ claim: 'One statement that stands alone.' })) }),
  })
  // Only the text is taken: a check counts because the user wrote it, so no model may supply one.
  return drawn && dedupe(drawn.claims.map(({ claim }) => ({ claim })))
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
if (!given && !change.files.length) {
  return concludeEmpty(`Nothing to verify: ${change.name} is empty.`, args.allowEmpty)
}
const claims = given ? await readClaims(args.claims, args) : await drawClaims(change)
if (!claims) return conclude({ headline: `The agent that draws claims from ${change.name} gave no answer.` })
if (!claims.length) return concludeEmpty('Nothing to verify: no claims were found.', args.allowEmpty)

phase('Verify')
const { models, require, test, timeoutMs: experimentMs } = args
const shared = { context: change?.text, models, require, test, experimentMs }
const findings = await Promise.all(
  claims.map(async (item, index) => {
    const { claim, path, line } = item
    const admits = citation => !cites(citation, path)
    const judged = await (item.check
      ? runCheck(item)
      : trial(claim, { ...shared, admits, label: `claim ${index + 1}` }))
    return { title: claim, path, line, ...judged }
  }),
)

const from = given ? '' : ` drawn from ${change.name}`
return conclude({ findings, headline: `${count(findings.length, 'claim')}${from}: ${tally(findings)}.` })
