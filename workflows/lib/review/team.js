// A team's rules and dismissals. They come from the base, so that no change can excuse itself.
import { gitOutput } from '../change/git.js'
import { plainText, textIfAny } from '../files.js'
import { count, paragraphs } from '../text.js'

const RULES = '.flowrun/review.md'
const DISMISSED = '.flowrun/dismissed.jsonl'

async function committed(tip, path) {
  const output = await gitOutput(['cat-file', '--batch', '--follow-symlinks'], { stdin: `${tip}:${path}\n` })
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
      if (!['path', 'code', 'why'].every(key => typeof one[key] === 'string')) throw new TypeError()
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
  const edited = whole ? [] : [RULES, DISMISSED].filter(name => files.some(({ path }) => path === name))
  const notes = [
    faulty.length && `${DISMISSED} has ${count(faulty.length, 'line')} that cannot be read, and so dismiss nothing: ${faulty.join(', ')}.`,
    edited.length && `What this change does to ${edited.join(' and ')} counts only once it is in the base.`,
  ]
  return { rules: paragraphs(...texts.map(text => text.trim())), dismissals, notes }
}

/** A dismissal is of some code as it was, and of no fault there that is graver than the one that was dismissed. */
export const dismissalOf = ({ path, severity }, place, dismissals) =>
  dismissals.findLast(
    one =>
      one.path === path &&
      one.code === place.code &&
      one.at === place.at &&
      one.copy === place.copy &&
      String(one.severity).toUpperCase() <= severity,
  )
