import { conclude, dedupe, fence, unanimous, vote } from 'flowrun'
import { concludeEmpty, tally } from './lib/result.js'
import { count, paragraphs, shorten } from './lib/text.js'
import { abstention, decide } from './lib/votes.js'

export const meta = {
  name: 'site-check',
  description: 'Load pages in a browser, measure what is broken or blank, and have an agent look at each',
  whenToUse: 'After a deploy or a build, when status 200 is not proof enough',
  phases: [
    { title: 'Load', detail: 'Status, console errors and pixels, with no model' },
    { title: 'Look', detail: 'One agent for each screenshot' },
  ],
  args: {
    type: 'object',
    additionalProperties: false,
    properties: {
      pages: {
        type: 'array',
        items: { type: 'string' },
        default: ['.'],
        description: 'URLs, or HTML files and folders in the workspace. Needs the web grant.',
      },
      expect: { type: 'string', description: 'What the pages should show.' },
      allowEmpty: { type: 'boolean', default: false, description: 'Pass when there is no page to check.' },
    },
  },
}

const LOOK = `Someone claims that the page below works. Take a screenshot of it, look at it as a visitor would,
and try to refute that.`

function grantFor(page) {
  if (!/^https?:\/\//i.test(page)) return null
  try {
    return `web=${new URL(page).host}`
  } catch {
    throw new Error(`"${page}" is not a valid URL.`)
  }
}

function measure({ status, consoleErrors, blank, blankCanvases, blocked = [] }) {
  const some = items => shorten(items.join('; '), 400)
  if (status >= 400) return { outcome: 'rejected', reason: `The status is ${status}.` }
  const faults = [
    blank && 'The page is blank.',
    blankCanvases.length && `Nothing is drawn on ${some(blankCanvases)}.`,
    consoleErrors.length && `${count(consoleErrors.length, 'console error')}: ${some(consoleErrors)}`,
  ].filter(Boolean)
  if (!faults.length) {
    return {
      outcome: 'confirmed',
      reason: `The status is ${status}, with no console error and nothing blank.`,
    }
  }
  if (!blocked.length) return { outcome: 'rejected', reason: faults.join(' ') }
  const excuse = `That may be because this run withheld what the page asked for: ${some(blocked)}`
  return { outcome: 'unverified', reason: [...faults, excuse].join(' ') }
}

/** The browser's own vote. What it measures outranks any opinion of the picture. */
async function load(page) {
  try {
    const shot = await flow.screenshot(page)
    const measured = { voter: 'browser', ...measure(shot), evidence: [{ screenshot: page, checked: true }] }
    return { page, measured, screenshot: shot.path }
  } catch (error) {
    return { page, measured: abstention('browser', `The page could not be loaded: ${error.message}`) }
  }
}

// The inspector is not told what the browser measured, so that its vote is its own.
async function look({ page, measured, screenshot }) {
  const votes = [measured]
  if (measured.outcome !== 'unverified') {
    const expected = args.expect && fence('What the owner expects to see', args.expect)
    const seen = await vote(paragraphs(LOOK, expected, fence('The page', page)), {
      voter: 'inspector',
      label: `look at ${page}`,
      agentType: 'flowrun:page-inspector',
      admits: citation => Boolean(citation.screenshot),
    })
    votes.push(seen)
  }
  // Once the browser has passed a page, the inspector's opinion decides.
  const basis = measured.outcome === 'confirmed' ? 'reading' : 'check'
  return { title: `The page works: ${page}`, screenshot, ...decide(votes, unanimous), basis }
}

phase('Load')
const pages = dedupe(args.pages.map(page => page.trim()).filter(Boolean))
if (!pages.length) return concludeEmpty('There is no page to check.', args.allowEmpty)
// A page whose host is denied fails to load, and is unverified for that reason.
for (const grant of dedupe(pages.map(grantFor).filter(Boolean))) await flow.need(grant)
const loaded = await Promise.all(pages.map(load))

phase('Look')
const findings = await Promise.all(loaded.map(look))

return conclude({ findings, headline: `${count(findings.length, 'page')}: ${tally(findings)}.` })
