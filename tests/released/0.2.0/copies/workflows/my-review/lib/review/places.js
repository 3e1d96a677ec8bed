// Where a finding is, in terms that outlast its wording and its line number.
import { sameFile, textIfAny, tidyPath } from '../files.js'
import { bare, digest } from '../text.js'

const AROUND = 10

// Only after a blank line, so that a function keeps its decorators, and a brace its signature.
const startsBlock = ({ text, afterGap }) => afterGap && /^[^\s})\]]/.test(text)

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
    .map((one, index, all) => ({ text: one.trimEnd(), number: index + 1, afterGap: !all[index - 1]?.trim() }))
    .filter(one => one.text)
  const quotes = earlier ? [lineOf(earlier)] : code.trim().split('\n').filter(bare)
  const [quoted = ''] = quotes
  if (!lines.length) return { path, line, id: digest([path, bare(quoted), 0]), place: { code: quoted, at: 0, copy: 0 } }
  const all = [...lines.keys()]
  const alike = wanted => all.filter(index => bare(lines[index].text) === bare(wanted))
  const copiesOf = block =>
    alike(lineOf(block)).filter(index => {
      const { code, at } = blockOf(lines, index)
      return code === block.code && at === block.at
    })
  // A reviewer may quote several lines, a part of one, or one with the sign that it has in the diff.
  const holding = all.filter(index => bare(lines[index].text).includes(bare(quoted).replace(/^\+/, '')))
  const fitting = [quotes.flatMap(alike), holding, all].find(some => some.length)
  const index = (earlier && copiesOf(earlier)[earlier.copy]) ?? nearest(fitting, lines, line)
  const block = blockOf(lines, index)
  const id = digest([path, bare(lines[index].text), alike(lines[index].text).indexOf(index)])
  return { path, line: lines[index].number, id, place: { ...block, copy: copiesOf(block).indexOf(index) } }
}

async function filesWith(text, paths) {
  const words = ['xargs', '-0', 'grep', '-lsF', '--null', '-e', text.trim().slice(0, 1000), '--']
  const ran = await flow.exec(words, { stdin: paths.join('\0'), label: 'look for code that has moved' }).catch(() => null)
  return ran?.stdout.split('\0').filter(path => paths.includes(path)) ?? []
}

/** `paths` are those under review, which give a reviewer's spelling of a path its usual form. */
export function locator(paths) {
  const texts = new Map()
  const textOf = path => texts.get(path) ?? texts.set(path, textIfAny(path)).get(path)

  async function locate(report) {
    const given = tidyPath(report.path)
    const fitting = paths.includes(given) ? [] : paths.filter(one => sameFile(one, given))
    const path = fitting.sort((a, b) => b.length - a.length)[0] ?? given
    return locateIn(await textOf(path), { ...report, path })
  }

  /** Where an earlier finding is now. If its line has left its file, it may be in one of those that have `changed`. */
  async function follow({ path, line, place }, changed) {
    const within = async one => locateIn(await textOf(one), { path: one, line }, place)
    const [here, text] = await Promise.all([within(path), textOf(path)])
    const others = (changed ?? paths).filter(one => one !== path)
    if (!others.length || bare(text).includes(bare(lineOf(place)))) return here
    const found = await Promise.all((await filesWith(lineOf(place), others)).map(within))
    return found.find(one => one.place.code === place.code) ?? (text ? here : (found[0] ?? here))
  }

  return { locate, follow }
}
