// Whole files, as text for a prompt. An agent that is given only a name may never open the file.
import { UNREADABLE, sortPatterns } from '../files.js'
import { dedupe } from '../lists.js'
import { dataAmong } from './data.js'
import { HIDDEN } from './hiding.js'
import { LINE, PART, shownPath } from './parts.js'
import { FILE_BYTES } from './patches.js'

function piecesOf(path, text) {
  const head = `=== ${shownPath(path)}`
  const pieces = [head]
  for (const [index, line] of text.replace(/\n$/, '').split('\n').entries()) {
    for (let at = 0; at === 0 || at < line.length; at += LINE) {
      const row = `${index + 1}\t${at ? '[the same line goes on] ' : ''}${line.slice(at, at + LINE)}`
      if (pieces.at(-1).length + row.length > PART) pieces.push(`${head}, continued`)
      pieces[pieces.length - 1] += `\n${row}`
    }
  }
  return pieces
}

/** The file's numbered lines, in `pieces` that one agent can take in. If there are none, it is `unseen`. */
export async function readWhole(path) {
  const unseen = (why, source) => ({ pieces: [], unseen: { path, why, source } })
  try {
    const text = await flow.read(path)
    return text.length > FILE_BYTES ? unseen('It is too large to show.', true) : { pieces: piecesOf(path, text) }
  } catch (error) {
    return unseen(error.message.replace(/^flow\.read: /, 'flowrun '), !(await dataAmong([{ path }])).size)
  }
}

/** git knows no braces, as in "*.{js,ts}". */
function spellings(pattern) {
  const [, before, inside, after] = pattern.match(/^(.*?)\{([^{}]*,[^{}]*)\}(.*)$/s) ?? []
  return inside ? inside.split(',').flatMap(one => spellings(before + one + after)) : [pattern]
}

const isAfar = pattern => /^(\/|~|\.\.)/.test(pattern)

/** The source files that `patterns` would stand for if no rule hid them, as unseen. */
export async function hiddenIn(patterns) {
  const { wanted, out } = sortPatterns(dedupe([...patterns, ...patterns.flatMap(spellings)]))
  const leaving = out.filter(one => !isAfar(one)).map(one => `:(glob,exclude)${one}`)
  const ask = some => (some.length ? flow.hidden(some.map(one => `:(glob)${one}`), leaving) : [])
  // Only git can tell whether these lead into the repository, and it refuses those that do not.
  const afar = wanted.filter(isAfar).map(one => ask([one]).catch(() => []))
  const hidden = (await Promise.all([ask(wanted.filter(one => !isAfar(one))), ...afar])).flat()
  return dedupe(hidden, 'path')
    .filter(({ path }) => !UNREADABLE.test(path))
    .map(({ path }) => ({ path, why: HIDDEN, source: true }))
}
