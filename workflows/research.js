import { attempt, conclude, dedupe, escapeMarkdown, fence, panel, shape } from 'flowrun'
import { isQuoted } from './lib/citations.js'
import { concludeDenied, tally } from './lib/result.js'
import { withOutcome } from './lib/rules.js'
import { listOf } from './lib/shapes.js'
import { count, paragraphs } from './lib/text.js'
import { pageOf, replaceUrls } from './lib/urls.js'

export const meta = {
  name: 'research',
  description: 'Answer a question from the web, with claims that two of three skeptics confirmed',
  whenToUse: 'When you need an answer whose every source was really opened',
  phases: [
    { title: 'Search', detail: 'One researcher for each angle' },
    { title: 'Verify', detail: 'Three skeptics for each claim' },
    { title: 'Write', detail: 'A report from the confirmed claims alone' },
  ],
  args: {
    type: 'object',
    additionalProperties: false,
    required: ['question'],
    properties: {
      question: { type: 'string', minLength: 1, description: 'What you want to know.' },
      angles: {
        type: 'array',
        items: { type: 'string' },
        minItems: 1,
        default: [
          'primary sources: official documents, standards, papers and data',
          'the latest developments, and what they made obsolete',
          'critics, failures and evidence against the common view',
          'independent measurements and reports from practice',
        ],
        description: 'Where to search from, one researcher each.',
      },
      maxClaims: {
        type: 'integer',
        minimum: 1,
        default: 15,
        description: 'The most claims to verify. Each takes three agents.',
      },
      models: {
        type: 'array',
        items: { type: 'string', pattern: '^[^,]+$' },
        default: ['inherit', 'opus'],
        description: 'The models of the skeptics, taken in turn.',
      },
    },
  },
}

const SEARCH = `Research the question from the angle below; others have the other angles. Give the claims that
bear on the answer, the weightiest first, each with the page that makes it.`

const ANGLES = {
  origin: `Trace it to its origin. Open the page given as a lead, then the document, data or announcement behind
that. Does the origin say this, with these numbers, this scope and this certainty?`,
  contrary: `Leave the lead aside and search for the opposite: corrections, retractions, failed replications,
and credible sources that give other figures.`,
  independent: `Leave the lead aside and find a source that does not derive from it. Check the dates: was the
claim true once, and is it still?`,
}

const QUOTE = 'Give every citation a `quote` of the words that decide it. A page with no quote is no source.'

const WRITE = `Answer the question from the confirmed claims below and from nothing else, in at most 400 words.
Begin with the answer itself. Give each paragraph the numbers of the sources that it rests on. Do not state a
rejected or unverified claim as fact. End with what remains unknown; if the claims do not answer the question,
say so. Write plain sentences, with no Markdown, no URLs and nothing about how the research was done.`

const FOUND = shape({
  claims: listOf(shape({ claim: 'One fact that stands alone.', url: 'The page that says it.' })),
})
const REPORT = shape({
  paragraphs: {
    ...listOf(shape({ text: 'One paragraph.', sources: listOf({ type: 'integer' }) })),
    minItems: 1,
  },
})

/** Each researcher's first claim, then each one's second, so that a limit cuts every angle alike. */
const interleave = lists =>
  lists
    .flatMap(list => list.map((item, place) => ({ item, place })))
    .sort((a, b) => a.place - b.place)
    .map(({ item }) => item)

const isSource = citation => Boolean(citation.url) && isQuoted(citation)

async function verify({ claim, url }, index) {
  const judged = await panel(
    { claim, lead: url },
    {
      context: paragraphs(question, QUOTE),
      angles: ANGLES,
      models: args.models,
      agentType: 'flowrun:web-skeptic',
      admits: isSource,
      label: `claim ${index + 1}`,
    },
  )
  return { title: claim, ...judged, basis: 'reading' }
}

const unlinked = text => replaceUrls(text, () => '(link removed)')

/** A finding as the summary may show it: its title and reasons may hold addresses that nobody opened. */
const forSummary = ({ title, votes, ...rest }) => ({
  ...rest,
  title: unlinked(title),
  votes: votes.map(cast => ({ ...cast, reason: unlinked(cast.reason) })),
})

/** The script writes every link, from pages that a skeptic opened, so the writer cannot add one. */
function render(report, sources) {
  const numberOf = url => sources.findIndex(source => pageOf(source) === pageOf(url)) + 1
  const prose = report.paragraphs.map(({ text, sources: cited }) => {
    const numbered = replaceUrls(text, url => (numberOf(url) ? `source ${numberOf(url)}` : '(link removed)'))
    const marks = dedupe(cited).filter(number => sources[number - 1])
    const support = marks.map(number => `source ${number}`).join(', ') || 'no source'
    return `${escapeMarkdown(numbered)} (${support})`
  })
  const list = sources.map((url, index) => `${index + 1}. <${url.replace(/[\s<>]/g, encodeURIComponent)}>`)
  return paragraphs(...prose, list.length && '**Sources**', list.join('\n'))
}

phase('Search')
if (!(await flow.need('web'))) return concludeDenied('web', 'to search')
const question = fence('The question', args.question)
const searches = await Promise.all(
  args.angles.map((angle, index) =>
    attempt(paragraphs(question, SEARCH, `Your angle: ${angle}`), {
      label: `search angle ${index + 1}`,
      agentType: 'flowrun:researcher',
      schema: FOUND,
    }),
  ),
)
const lost = args.angles.filter((_, index) => !searches[index])
const claims = dedupe(interleave(searches.map(found => found?.claims ?? [])), ({ claim }) =>
  claim.toLowerCase(),
)
if (!claims.length) return conclude({ headline: 'The search gave no claims, so there is no answer.' })

phase('Verify')
const findings = await Promise.all(claims.slice(0, args.maxClaims).map(verify))
const confirmed = withOutcome(findings, 'confirmed')
const pagesOf = finding => finding.evidence.filter(isSource).map(citation => citation.url)
const sources = dedupe(confirmed.flatMap(pagesOf), pageOf)

phase('Write')
const material = {
  sources: sources.map((url, index) => ({
    number: index + 1,
    url,
    confirms: confirmed.filter(one => pagesOf(one).map(pageOf).includes(pageOf(url))).map(one => one.title),
  })),
  rejected: withOutcome(findings, 'rejected').map(one => one.title),
  unverified: withOutcome(findings, 'unverified').map(one => one.title),
}
const report = await attempt(paragraphs(question, WRITE, fence('The claims', material)), {
  label: 'write report',
  agentType: 'flowrun:writer',
  schema: REPORT,
})

const skipped = claims.length - findings.length
const { summary } = conclude({
  findings: findings.map(forSummary),
  // A rejected claim is the filter at work, not a failure of the research.
  outcome: report && confirmed.length && !lost.length ? 'confirmed' : 'unverified',
  headline: `${count(findings.length, 'claim')}: ${tally(findings)}.`,
  body: report && render(report, sources),
  sections: {},
  notes: [
    !report && 'There is no report, since the writer was lost.',
    ...lost.map(angle => `Not searched, since the researcher was lost: ${angle}.`),
    skipped > 0 && `Left out: ${count(skipped, 'further claim')}. Raise maxClaims to verify more.`,
  ],
})
return { summary, findings, sources }
