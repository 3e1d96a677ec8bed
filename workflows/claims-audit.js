import { attempt, conclude, dedupe, evidenceSchema, fence, retry, shape, trial, unanimous } from 'flowrun'
import { isSound, withRef } from './lib/citations.js'
import { cites, describePaths, pathsCited, sourceFiles } from './lib/files.js'
import { concludeEmpty, tally } from './lib/result.js'
import { listOf } from './lib/shapes.js'
import { count, paragraphs, shorten } from './lib/text.js'

export const meta = {
  name: 'claims-audit',
  description: 'Compare what the README, docs and interface say with what the running system does',
  whenToUse: 'When the docs may have drifted from the product',
  phases: [
    { title: 'Ground truth', detail: 'Run the system and record what it does' },
    { title: 'Find', detail: 'One finder for each surface' },
    { title: 'Judge', detail: 'One judge and an examiner for each claim' },
  ],
  args: {
    type: 'object',
    additionalProperties: false,
    properties: {
      surfaces: {
        type: 'array',
        items: { type: 'string' },
        description:
          'Files, folders or globs, one finder each. Default: the README, the docs and the UI text.',
      },
      system: {
        type: 'string',
        description: 'How to run or reach the system. Default: an agent works it out.',
      },
      judge: { type: 'string', default: 'opus', description: 'The model that judges each claim.' },
      allowEmpty: { type: 'boolean', default: false, description: 'Pass when no claim is found.' },
    },
  },
}

const PROSE = /\.(md|markdown|mdx|rst|txt|adoc)$|(^|\/)readme$/i

const OBSERVE = `Establish what this system really does, by running it. Start it, call its commands or
endpoints, and try good and bad input. Record its features, options, defaults, limits, versions, counts and
error behaviour, each as one fact with the command and the output that show it. Where something cannot be
run, cite the code that decides it. The README and the docs are on trial: they may tell you how to start the
system, but take no fact from them, nor from comments or help text.`

const FIND = `List every claim that the surface below makes about this system: what it does, supports, requires
or guarantees, each number, default, name and version, and that each command or example works as shown.
Include the claims that look true: drift hides in those. Do not check or judge any. Leave out opinion.`

const UI_TEXT = `The surface is the text that the product itself shows: help and usage, labels, messages, pages
and templates. Search the source for it, and leave out the README and the docs.`

const JUDGE = `Compare the claim below with what the system does. The observations are a colleague's, so repeat
the one that decides the claim, or make your own if none does, and cite that. Other docs that repeat the claim
do not support it. If it is false, say in your reason what is true instead. An experiment must run the system,
and its control must edit the system, not the docs.`

const FACTS = shape({
  facts: listOf(shape({ fact: 'One thing that you observed.', evidence: withRef(evidenceSchema) })),
})
const CLAIM = shape({
  claim: 'The claim, worded to stand alone.',
  path: 'The file that makes it, relative to the workspace.',
  line: { type: 'integer', minimum: 1 },
  quote: 'Its own words, copied exactly.',
})

const READER = /^\s*(cd \S+ *(&&|;) *)?(cat|nl|head|tail|sed|awk|e?grep|rg|git (grep|show))\s/

/** The files that a search found, whose names begin its lines. */
const pathsFound = ({ path, quote, output }) => (path ? [] : ((quote || output)?.match(/^[^\s:]+(?=:|$)/gm) ?? []))

/** Docs are no observation, whether they were read with a tool, found by a search or printed by a command. */
function isObservation(citation) {
  const onlyReads = !citation.command || READER.test(citation.command)
  return !(onlyReads && [...pathsCited(citation), ...pathsFound(citation)].some(path => PROSE.test(path)))
}

/** Every judge reads all of the ground truth, so whole outputs are left out. */
const inBrief = ({ path, line, command, code, tool, absent, quote, output }) => ({
  ...{ path, line, command, code, tool, absent },
  quote: quote || shorten(output ?? '', 400),
})

async function findSurfaces() {
  const listed = (name, files) => ({
    name,
    text: files.length && fence('The surface is these files', files.join('\n')),
  })
  if (args.surfaces?.length) {
    return Promise.all(args.surfaces.map(async name => listed(name, await sourceFiles([name]))))
  }
  const prose = (await sourceFiles(['.'])).filter(path => PROSE.test(path))
  return [
    listed(
      'README',
      prose.filter(path => /^readme[^/]*$/i.test(path)),
    ),
    listed(
      'docs',
      prose.filter(path => /^(docs?|documentation|manual)\//i.test(path)),
    ),
    { name: 'UI text', text: UI_TEXT },
  ]
}

async function observe() {
  const answer = await agent(paragraphs(OBSERVE, howToRun), {
    label: 'ground truth',
    agentType: 'flowrun:finder',
    evidence: true,
    schema: FACTS,
  })
  const counts = citation => isSound(citation) && isObservation(citation)
  return answer?.facts
    .map(({ fact, evidence }) => ({ fact, evidence: evidence.filter(counts).map(inBrief) }))
    .filter(({ evidence }) => evidence.length)
}

async function judge({ claim, path, line, quote }, index) {
  const judged = await trial(
    { claim, path, line, quote },
    {
      context: groundTruth,
      angles: { judge: JUDGE },
      label: `judge claim ${index + 1}`,
      model: args.judge,
      // A claim is no evidence for itself, even where it stands in the source.
      admits: citation => isObservation(citation) && !(cites(citation, path) && citation.line === line),
    },
  )
  return { title: claim, path, line, ...judged }
}

phase('Ground truth')
const all = await findSurfaces()
const surfaces = all.filter(surface => surface.text)
if (!surfaces.length) return concludeEmpty(`No file in ${describePaths(args.surfaces)}.`, args.allowEmpty)
const howToRun = args.system && `How to run or reach the system: ${args.system}`
const observed = await retry(observe, { attempts: 2, until: facts => facts.length > 0 })
if (!observed.converged) {
  return conclude({
    headline: 'No ground truth could be established, so no claim was judged.',
    notes: [observed.error, 'Say how to run the system with -a system=TEXT.'],
  })
}
const groundTruth = paragraphs(howToRun, fence('Observations of the running system', observed.value))

phase('Find')
const found = await Promise.all(
  surfaces.map(({ name, text }) =>
    attempt(paragraphs(FIND, text), {
      label: `find in ${name}`,
      agentType: 'flowrun:finder',
      schema: shape({ claims: listOf(CLAIM) }),
    }),
  ),
)
const unread = [
  ...surfaces.filter((_, at) => !found[at]),
  ...all.filter(({ text }) => args.surfaces && !text),
]
const claims = dedupe(
  found.flatMap(one => one?.claims ?? []),
  ({ claim, path, line }) => [claim, path, line],
)
if (!claims.length && !unread.length) return concludeEmpty('No claim was found.', args.allowEmpty)

phase('Judge')
const findings = await Promise.all(claims.map(judge))

return conclude({
  findings,
  outcome: unanimous([...findings, ...unread.map(() => null)]),
  headline: `${count(findings.length, 'claim')} on ${count(surfaces.length, 'surface')}: ${tally(findings)}.`,
  notes: unread.map(
    ({ name, text }) => `${name} was not read: ${text ? 'its finder was lost' : 'no file matches'}.`,
  ),
})
