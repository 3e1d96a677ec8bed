import { rank } from './lists.js'
import { OUTCOMES, unanimous, withOutcome } from './rules.js'
import { escapeMarkdown, paragraphs, shorten } from './text.js'

const LISTED = 5
const BASES = ['check', 'experiment', 'reading']

export const place = ({ path, line }) => (line ? `${path}:${line}` : path)

/** "2 confirmed, 1 rejected, 0 unverified" */
export const tally = findings =>
  OUTCOMES.map(outcome => `${withOutcome(findings, outcome).length} ${outcome}`).join(', ')

/** The reason of the first vote that agrees with the finding's outcome. */
export const reasonOf = ({ votes = [], outcome }) => withOutcome(votes, outcome)[0]?.reason

const hasBasis = finding => BASES.includes(finding.basis)

/** The votes that went against a finding's outcome or, where it is unverified, against each other. */
function dissent({ votes = [], outcome }) {
  const current = votes.filter(cast => !cast?.earlier)
  const [confirming, rejecting] = OUTCOMES.map(one => withOutcome(current, one))
  if (outcome !== 'unverified') return outcome === 'confirmed' ? rejecting : confirming
  return confirming.length && rejecting.length ? [...rejecting, ...confirming] : []
}

/** "Settled: 2 by check, 1 by reading." */
function bases(findings) {
  const settled = findings.filter(finding => finding.outcome !== 'unverified')
  const counts = BASES.map(basis => [basis, settled.filter(finding => finding.basis === basis).length])
  const used = counts.filter(([, number]) => number).map(([basis, number]) => `${number} by ${basis}`)
  return used.length ? `Settled: ${used.join(', ')}.` : ''
}

function why(finding) {
  if (!hasBasis(finding) && finding.state !== 'fixed') return reasonOf(finding)
  return finding.fix?.reason || finding.reason || reasonOf(finding)
}

function against(finding) {
  const [{ voter, outcome, reason }] = dissent(finding)
  return `It is ${finding.outcome}, but ${voter} said ${outcome}: ${reason}`
}

function entry(finding, explain) {
  const title = [finding.severity, shorten(finding.title, 160), finding.path && `(${place(finding)})`]
  if (hasBasis(finding) && finding.outcome !== 'unverified') title.push(`(by ${finding.basis})`)
  const reason = explain(finding)
  const text = title.filter(Boolean).join(' ') + (reason ? ` — ${shorten(reason, 200)}` : '')
  return `- ${escapeMarkdown(text)}`
}

function section(title, findings, explain = why) {
  if (!findings.length) return ''
  const more = findings.length > LISTED ? [`- and ${findings.length - LISTED} more`] : []
  return paragraphs(
    `**${escapeMarkdown(title)}**`,
    [...findings.slice(0, LISTED).map(finding => entry(finding, explain)), ...more].join('\n'),
  )
}

const inForm = ({ title, outcome, votes = [], evidence = [], ...rest }) => ({
  title,
  outcome,
  ...rest,
  votes,
  evidence,
})

/**
 * Gives the run its verdict and returns the result form. `headline`, `notes` and the findings are plain
 * text; `body` alone is Markdown. `sections` maps a heading to the findings that the summary lists under it.
 */
export function conclude({
  findings = [],
  outcome = unanimous(findings),
  headline = `${tally(findings)}.`,
  notes = [],
  body = '',
  sections = { Rejected: withOutcome(findings, 'rejected'), Unverified: withOutcome(findings, 'unverified') },
}) {
  flow.verdict(outcome, headline)
  const summary = paragraphs(
    escapeMarkdown(headline),
    body,
    ...Object.entries(sections).map(([title, listed]) => section(title, rank(listed))),
    section('Dissent', rank(findings.filter(finding => hasBasis(finding) && dissent(finding).length)), against),
    ...[bases(findings), ...notes].filter(Boolean).map(escapeMarkdown),
  )
  return { summary, findings: rank(findings).map(inForm) }
}

/** The end of a run that found nothing to verify, which is no pass unless the user said that it is. */
export function concludeEmpty(headline, allowEmpty) {
  if (allowEmpty) return conclude({ outcome: 'confirmed', headline })
  return conclude({ outcome: 'unverified', headline, notes: ['To let this pass, add -a allowEmpty=true.'] })
}

/** The end of a run that was denied a grant that it cannot work without. */
export const concludeDenied = (grant, purpose) =>
  conclude({
    outcome: 'unverified',
    headline: `The ${grant} grant was denied, and it is needed ${purpose}. Run again with --allow ${grant}.`,
  })
