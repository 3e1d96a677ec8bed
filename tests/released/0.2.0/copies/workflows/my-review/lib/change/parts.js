// Cuts a diff into parts that one agent can take in. Every character is in one of them.
import { modeOf } from './listing.js'

export const PART = 60_000
export const LINE = 20_000
const KINDS = { 100755: 'executable', 120000: 'a symlink, whose content is its target', 160000: 'a submodule' }

export const shownPath = path => (/[\x00-\x1f"]/.test(path) ? JSON.stringify(path) : path)

function headOf({ path, seen, before, after, movedTo }) {
  const from = seen === undefined ? before : seen
  const event = !after ? (movedTo ? `moved to ${shownPath(movedTo)}` : 'deleted') : from ? 'changed' : 'new'
  const kind = KINDS[modeOf(after)] ?? (after && KINDS[modeOf(from)] && `no longer ${KINDS[modeOf(from)]}`)
  return `=== ${shownPath(path)} (${[event, kind].filter(Boolean).join('; ')})`
}

// By these lines the engine knows a diff, and lets an agent cite it.
const namesOf = ({ path }) => `--- a/${shownPath(path)}\n+++ b/${shownPath(path)}`

function piecesOf(file) {
  const pieces = [file.hunks ? `${headOf(file)}\n${namesOf(file)}` : headOf(file)]
  let number = 0
  for (const line of file.hunks ? file.hunks.split('\n') : []) {
    if (line.startsWith('@@')) number = Number(line.match(/\+(\d+)/)[1])
    for (let at = 0; at < line.length; at += LINE) {
      const text = (at ? `${line[0]}[the same line goes on] ` : '') + line.slice(at, at + LINE)
      if (pieces.at(-1).length + text.length > PART) {
        pieces.push(`${headOf(file)}\n${namesOf(file)}\n@@ continued at line ${number} @@`)
      }
      pieces[pieces.length - 1] += `\n${text}`
    }
    if (line[0] === '+' || line[0] === ' ') number++
  }
  return pieces
}

/** The text of each part. Neighbours stay together, and a file that fits in one part is not cut. */
export function joined(pieces) {
  const parts = []
  for (const piece of pieces) {
    if (parts.length && parts.at(-1).length + piece.length < PART) parts[parts.length - 1] += `\n${piece}`
    else parts.push(piece)
  }
  return parts
}

export const partsOf = files => joined(files.flatMap(piecesOf))
