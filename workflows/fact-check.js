import { attempt, chunk, conclude, dedupe, evidenceSchema, fence, shape } from 'flowrun'
import { isQuoted, isSound } from './lib/citations.js'
import { cites, sameFile, textOrFile } from './lib/files.js'
import { concludeEmpty } from './lib/result.js'
import { listOf, oneOf } from './lib/shapes.js'
import { count, paragraphs } from './lib/text.js'
import { pageOf, siteOf, urlsIn } from './lib/urls.js'
import { abstention, asVote, decide } from './lib/votes.js'

export const meta = {
  name: 'fact-check',
  description: "Check a draft's claims against primary sources, with replacement text for those that fail",
  whenToUse: 'Before you publish an article, a report or release notes',
  phases: [
    { title: 'Extract', detail: 'List every claim that can be checked' },
    { title: 'Check', detail: 'A fact-checker for each batch of up to 8' },
  ],
  args: {
    type: 'object',
    additionalProperties: false,
    required: ['draft'],
    properties: {
      draft: { type: 'string', description: 'The file to check, or the text itself.' },
      author: {
        type: 'string',
        description: "The author's name and sites, so that their own writing is not taken for a source.",
      },
      allowEmpty: { type: 'boolean', default: false, description: 'Pass when the draft has no claims.' },
    },
  },
}

const BATCH = 8
const OUTCOMES = {
  VERIFIED: 'confirmed',
  CONTRADICTED: 'rejected',
  PARTIAL: 'rejected',
  UNVERIFIABLE: 'unverified',
}

const EXTRACT = `List every statement in the draft that a reader could look up and find false, the obvious ones
too. Leave out opinion, advice and prediction. Do not check anything. Split a sentence that makes two
claims, and keep its hedges, dates and versions. Give each claim its kind:

- number: a figure, date, price or measurement
- url: a link, with what the draft says is there. Put the address in the claim
- quote: words attributed to someone
- superlative: first, only, largest, never, always
- spec: what a standard, API, law or product does or requires
- experience: what the author did, saw or measured
- other: any other fact`

const CLAIM = shape({
  claim: 'The claim, worded to stand alone.',
  kind: oneOf('number', 'url', 'quote', 'superlative', 'spec', 'experience', 'other'),
  passage: 'The sentence that makes it and enough around it to give its sense, copied exactly.',
})

const needs = (statuses, fields) => ({
  if: { properties: { status: { enum: statuses } } },
  then: { properties: fields },
})
const CHECKED = {
  ...shape({
    id: { type: 'integer', minimum: 1, maximum: BATCH },
    searches: { ...listOf({ type: 'string' }), description: 'Each search and source that you tried.' },
    evidence: evidenceSchema,
    reason: 'What the sources say. If they disagree, each one and its figure.',
    status: oneOf(...Object.keys(OUTCOMES)),
    replacement: 'For CONTRADICTED and PARTIAL: text to put in place of the passage. Otherwise empty.',
    question: 'For UNVERIFIABLE: what to ask the author. Otherwise empty.',
  }),
  allOf: [
    needs(['CONTRADICTED', 'PARTIAL'], { replacement: { minLength: 1 } }),
    needs(['UNVERIFIABLE'], { question: { minLength: 1 }, searches: { minItems: 1 } }),
  ],
}

const ownSites = (args.author?.match(/[\w-]+(\.[\w-]+)+/g) ?? []).map(siteOf)
const isOwn = ({ url }) => Boolean(url) && ownSites.some(site => `.${siteOf(url)}`.endsWith(`.${site}`))

/** Words from a page or a file. A search's list of results has neither `url` nor `path`. */
const isSource = one => isSound(one) && isQuoted(one) && Boolean(one.url || one.path) && !cites(one, draft.path)

function sameSource(one, other) {
  if (one.url && other.url) return siteOf(one.url) === siteOf(other.url)
  return Boolean(one.path && other.path) && sameFile(one.path, other.path)
}

/** What a VERIFIED still lacks, by those rules of the fact-checker's that a script can hold it to. */
function shortfall({ kind, links = [] }, { evidence, searches }) {
  const sources = evidence.filter(isSource)
  const opened = sources.flatMap(one => (one.url ? pageOf(one.url) : []))
  if (kind === 'experience') return "the author's own experience cannot be verified"
  if (!sources.length) return 'no source is quoted'
  const others = sources.filter(one => !isOwn(one))
  if (!others.length) return "only the author's own sites are quoted"
  if (kind === 'number' && others.every(one => sameSource(one, others[0]))) {
    return 'a number needs two sources'
  }
  if (links.some(link => !link.loads)) return 'the link does not load'
  if (links.some(link => !opened.includes(pageOf(link.url)))) return 'the link is not quoted'
  if (kind === 'superlative' && !searches.length) return 'there was no search for counter-examples'
  return null
}

function voteOn(item, answer) {
  if (!answer) return abstention('fact-checker', 'The agent gave no answer for this claim.')
  const { status, reason, evidence } = answer
  const admits = one => isSource(one) || (Boolean(one.absent) && !cites(one, draft.path))
  const cast = asVote('fact-checker', { outcome: OUTCOMES[status], reason, evidence }, admits)
  const lack = cast.outcome === 'confirmed' && shortfall(item, answer)
  return lack ? { ...cast, outcome: 'unverified', reason: `Said VERIFIED, but ${lack}: ${reason}` } : cast
}

function findingOf(item, answer) {
  const judged = decide([voteOn(item, answer)])
  const at = draft.path ? draft.text.indexOf(item.passage.trim()) : -1
  const line = at < 0 ? undefined : draft.text.slice(0, at).split('\n').length
  const finding = {
    title: item.claim,
    kind: item.kind,
    path: draft.path,
    line,
    status: answer?.status,
    ...judged,
    basis: 'reading',
  }
  if (judged.outcome === 'confirmed') return finding
  if (judged.outcome === 'rejected') return { ...finding, replacement: answer.replacement }
  const question = answer?.question || 'Which primary source supports this?'
  return { ...finding, status: 'UNVERIFIABLE', question, searches: answer?.searches ?? [] }
}

/** Whether a link loads is measured, since an error page can be quoted too. */
async function withLinks(item) {
  if (item.kind !== 'url') return item
  const open = async url => {
    const page = online ? await flow.fetch(url.replace(/^www\./i, 'https://$&')).catch(() => null) : null
    return { url, status: page?.status, loads: Boolean(page) && page.status < 400 }
  }
  return { ...item, links: await Promise.all(urlsIn(item.claim).map(open)) }
}

async function checkBatch(batch, index) {
  const prompt = paragraphs(
    'Check each claim below by the rule for its kind, and give one result for each id.',
    'Give every citation a `quote` of the words that decide it. A page or a file with no quote is no source.',
    draft.path && fence('The draft, which is no source for its own claims, is this file', draft.path),
    args.author && fence('The author', args.author),
    !online && 'The web is closed to you in this run. Use the files in the workspace.',
    fence(
      'The claims',
      batch.map((item, at) => ({ id: at + 1, ...item })),
    ),
  )
  const answer = await attempt(prompt, {
    label: `check batch ${index + 1}`,
    agentType: 'flowrun:fact-checker',
    evidence: true,
    schema: shape({ results: listOf(CHECKED) }),
  })
  return batch.map((item, at) =>
    findingOf(
      item,
      answer?.results.find(({ id }) => id === at + 1),
    ),
  )
}

phase('Extract')
const draft = await textOrFile(args.draft, 'draft')
if (!draft.text.trim()) return concludeEmpty('Nothing to check: the draft is empty.', args.allowEmpty)
const online = await flow.need('web')
const extracted = await attempt(paragraphs(EXTRACT, fence('The draft', draft.text)), {
  label: 'extract claims',
  agentType: 'flowrun:finder',
  tools: [],
  schema: shape({ claims: listOf(CLAIM) }),
})
if (!extracted) return conclude({ headline: 'The agent that extracts the claims gave no answer.' })
const claims = dedupe(extracted.claims, 'claim')
if (!claims.length) return concludeEmpty('Nothing to check: the draft makes no claims.', args.allowEmpty)

phase('Check')
const batches = chunk(await Promise.all(claims.map(withLinks)), BATCH)
const findings = (await Promise.all(batches.map(checkBatch))).flat()

const having = status => findings.filter(finding => finding.status === status)
const counts = Object.keys(OUTCOMES).map(status => `${having(status).length} ${status.toLowerCase()}`)
return conclude({
  findings,
  headline: `${count(findings.length, 'claim')}: ${counts.join(', ')}.`,
  sections: {
    Contradicted: having('CONTRADICTED'),
    Partial: having('PARTIAL'),
    Unverifiable: having('UNVERIFIABLE'),
  },
  notes: [!online && 'The web grant was denied, so only files in the workspace served as sources.'],
})
