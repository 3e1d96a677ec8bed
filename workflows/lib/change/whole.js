// Whole files, as text for a prompt. An agent that is given only a name may never open the file.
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

const asPathspec = one => (one.startsWith(':!') ? `:(glob,exclude)${one.slice(2)}` : `:(glob)${one}`)

/** The files that `patterns` would stand for if no rule hid them, as unseen. */
export async function hiddenIn(patterns) {
  const inside = patterns.filter(one => !/^(:!)?(\/|~|\.\.)/.test(one))
  if (inside.length < patterns.length && inside.every(one => one.startsWith(':!'))) return []
  const hidden = await flow.hidden(inside.map(asPathspec))
  return hidden.map(({ path }) => ({ path, why: HIDDEN, source: true }))
}
