// Where a finding is, in terms that outlast its wording and its line number.
import { sameFile, textIfAny, tidyPath } from '../files.js'
import { digest } from '../text.js'

const AROUND = 10

const bare = text => text.replace(/\s/g, '')
const startsBlock = ({ text }) => /^[^\s})\]]/.test(text)

/** The top-level block around a line, within reach, and the line's place `at` which it is in that. */
function blockOf(lines, index) {
  let [first, last] = [index, index]
  while (first > Math.max(0, index - AROUND) && !startsBlock(lines[first])) first--
  while (last < Math.min(lines.length - 1, index + AROUND) && !startsBlock(lines[last + 1])) last++
  return { code: lines.slice(first, last + 1).map(({ text }) => text).join('\n'), at: index - first }
}

export const lineOf = ({ code, at }) => code.split('\n')[at] ?? ''

const nearest = (indexes, lines, line) =>
  indexes.toSorted((a, b) => Math.abs(lines[a].number - line) - Math.abs(lines[b].number - line))[0]

/**
 * Finds the line by the `place` that it had, or by the `code` that a reviewer quoted, or else by its number. Gives its
 * `line`, the `id` of a finding there, and its `place`: the `code` around it, and which `copy` of that code it is.
 */
function locateIn(text, { path, line, code }, earlier) {
  const lines = text
    .split('\n')
    .map((one, index) => ({ text: one.trimEnd(), number: index + 1 }))
    .filter(one => one.text)
  const quoted = earlier ? lineOf(earlier) : code.trim().split('\n')[0]
  if (!lines.length) return { line, id: digest([path, bare(quoted), 0]), place: { code: quoted, at: 0, copy: 0 } }
  const all = [...lines.keys()]
  const alike = wanted => all.filter(index => bare(lines[index].text) === bare(wanted))
  const copiesOf = block =>
    alike(lineOf(block)).filter(index => {
      const { code, at } = blockOf(lines, index)
      return code === block.code && at === block.at
    })
  const index =
    (earlier && copiesOf(earlier)[earlier.copy]) ?? nearest(alike(quoted), lines, line) ?? nearest(all, lines, line)
  const block = blockOf(lines, index)
  const id = digest([path, bare(lines[index].text), alike(lines[index].text).indexOf(index)])
  return { line: lines[index].number, id, place: { ...block, copy: copiesOf(block).indexOf(index) } }
}

/** `paths` are those under review, which give a reviewer's spelling of a path its usual form. */
export function locator(paths) {
  const texts = new Map()
  return async (report, earlier) => {
    const given = tidyPath(report.path)
    const fitting = paths.includes(given) ? [] : paths.filter(one => sameFile(one, given))
    const path = fitting.sort((a, b) => b.length - a.length)[0] ?? given
    if (!texts.has(path)) texts.set(path, textIfAny(path))
    return { path, ...locateIn(await texts.get(path), { ...report, path }, earlier) }
  }
}
