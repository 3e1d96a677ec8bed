// A team's rules and dismissals. They come from the base, so that no change can excuse itself.
import { gitOutput } from '../change/git.js'
import { plainText, textIfAny } from '../files.js'
import { count, paragraphs } from '../text.js'

const RULES = '.flowrun/review.md'
const DISMISSED = '.flowrun/dismissed.jsonl'

async function committed(tip, path) {
  const folder = ['ls-tree', '-z', '--name-only', '--full-tree', tip, '--', path.replace(/[^/]*$/, '')]
  const names = (await gitOutput(`look for ${path} in the base`, folder)).split('\0')
  const name = names.findLast(one => one.toLowerCase() === path.toLowerCase()) ?? path
  const words = ['cat-file', '--batch', '--follow-symlinks']
  const output = await gitOutput(`read ${path} in the base`, words, { stdin: `${tip}:${name}\n` })
  const head = output.match(/^\w+ blob \d+\n/)
  if (head) return plainText(output.slice(head[0].length))
  if (/ missing\n$/.test(output)) return ''
  throw new Error(`${path} is not a file in the base, or is a symlink that leads to none there.`)
}

function readDismissals(text) {
  const [dismissals, faulty] = [[], []]
  text.split('\n').forEach((line, index) => {
    if (!line.trim()) return
    try {
      const one = JSON.parse(line)
      const hasWords = [one.path, one.title, one.code, one.why].every(value => typeof value === 'string')
      if (!hasWords || !/^P[0-3]$/i.test(one.severity) || ![one.at, one.copy].every(Number.isInteger)) throw new TypeError()
      dismissals.push(one)
    } catch {
      faulty.push(index + 1)
    }
  })
  return { dismissals, faulty }
}

/** Gives the `rules`, the `dismissals`, and `notes` for the summary. Outside git there is only the workspace. */
export async function readTeamFiles({ tip, prefix = '', whole, files }) {
  const read = path => (tip ? committed(tip, path) : whole ? textIfAny(path) : '')
  const folders = prefix.split('/').map((_, index, all) => [...all.slice(0, index), ''].join('/'))
  const [lines, ...texts] = await Promise.all([prefix + DISMISSED, ...folders.map(one => one + RULES)].map(read))
  const { dismissals, faulty } = readDismissals(lines)
  const edited = whole ? [] : [RULES, DISMISSED].filter(name => files.some(({ path }) => path.toLowerCase() === name))
  const notes = [
    faulty.length &&
      `${DISMISSED} has ${count(faulty.length, 'line')} that cannot be read: ${faulty.join(', ')}. ` +
        'Such a line dismisses nothing, so write it again with flowrun dismiss.',
    edited.length && `What this change does to ${edited.join(' and ')} counts only once it is in the base.`,
  ]
  return { rules: paragraphs(...texts.map(text => text.trim())), dismissals, notes }
}

/** The dismissals of this line, in code that is as it was. */
export const dismissalsAt = ({ path, place }, dismissals) =>
  dismissals.filter(one => one.path === path && ['code', 'at', 'copy'].every(key => one[key] === place[key]))

/** A dismissal covers no graver fault, and none that skeptics leave standing `besides` the dismissed one. */
export const dismissalOf = (finding, dismissals) =>
  dismissalsAt(finding, dismissals).findLast(
    ({ severity, title }) => severity.toUpperCase() <= finding.severity && !finding.besides?.includes(title),
  )
