// Finds the code that a claim names. A wrong guess costs a draft, and decides nothing.
import { sameFile } from '../files.js'
import { isTest } from '../guard.js'
import { dedupe } from '../lists.js'
import { languageOf } from './languages.js'

const MOST_FILES = 6
const MOST_LETTERS = 12_000
const GREP = `tr '\\n' '\\0' | xargs -0 grep -lE -e "$1" --`

let listing

export const indentOf = line => line.match(/^\s*/)[0]

/** The words that are written as code is: called, quoted, after a dot, or with a capital or an underscore. */
const namesIn = claim => dedupe(claim.match(/\b[a-z_]\w*(?=[(`])|(?<=[.`])[a-z_]\w*|\b[a-z]*[A-Z_]\w*/g) ?? [])

/** A line that defines one of the names. JavaScript and grep both read this pattern. */
function defining(names) {
  const name = `(${names.join('|')})`
  const keyword = `(def|class|function[*]?) +${name}[ (:{]`
  return `${keyword}|^(\uFEFF)?(export )?(const |let |var |(module[.])?exports[.])?${name}(:.*)? =|^ +(async |static |get )*${name}[(].*[{]`
}

/** The numbers, from 0, of the lines of each definition that `pattern` finds. */
function definitions(lines, pattern) {
  const found = lines.flatMap((line, first) => {
    if (!pattern.test(line)) return []
    const isInside = next => !next.trim() || indentOf(next).length > indentOf(line).length || /^\s*[)\]}]/.test(next)
    let end = first + 1
    while (end < lines.length && isInside(lines[end])) end++
    return Array.from({ length: end - first }, (_, offset) => first + offset)
  })
  return dedupe(found)
}

async function filesDefining(names, paths, label) {
  if (!names.length || !paths.length) return []
  const options = { stdin: paths.join('\n'), label: `code of ${label}` }
  const { stdout } = await flow.exec(['sh', '-c', GREP, 'sh', defining(names)], options).catch(() => ({ stdout: '' }))
  return stdout.split('\n').filter(path => paths.includes(path))
}

const size = files => files.reduce((sum, { text }) => sum + text.length, 0)

/**
 * Gives the `language`, the files to be `shown`, the `modules` to import, and the `targets`, whose `open` lines are
 * those that a control may change. It gives null if the claim is not about code that a draft can test.
 */
export async function findCode(claim, { source, label }) {
  const all = await (listing ??= flow.glob('**/*').catch(() => []))
  const words = (claim.match(/[\w./-]*\w/g) ?? []).map(word => word.replace(/^\.\//, ''))
  const fileNames = words.map(word => (word === 'README' ? 'README.md' : word)).filter(word => /[./]/.test(word))
  const isNamed = path => fileNames.some(name => `/${path}`.endsWith(`/${name}`))
  const named = all.filter(path => isNamed(path) && !(source && sameFile(path, source)))
  // What a test would catch is shown by running that test under a fault, which skeptics can do.
  if (named.some(isTest)) return null

  const names = namesIn(claim.replace(/\.(py|[cm]?js|md)\b/g, ''))
  const sources = all.filter(path => languageOf(path) && !isTest(path) && !/(^|\/)\./.test(path))
  const chosen = named.some(languageOf) ? named.filter(languageOf) : await filesDefining(names, sources, label)
  // A claim that names only other files, or code in two languages, is not about what one runner could import.
  const likely = chosen.length || named.length ? chosen : sources
  const [language, another] = new Set(likely.map(languageOf))
  const paths = dedupe([...likely, ...named])
  if (!language || another || paths.length > MOST_FILES) return null

  const texts = await Promise.all(paths.map(path => flow.read(path).catch(() => null)))
  if (texts.includes(null)) return null
  const files = paths.map((path, index) => {
    const [text, isCode] = [texts[index], languageOf(path) === language]
    const lines = text.split('\n')
    return { path, text, lines, isCode, open: isCode && names.length ? definitions(lines, RegExp(defining(names))) : [] }
  })
  const excerpt = ({ path, text, lines, open }) => ({ path, text: open.map(at => lines[at]).join('\n') || text })
  const shown = size(files) > MOST_LETTERS ? files.map(excerpt) : files
  if (size(shown) > MOST_LETTERS) return null

  const code = files.filter(({ isCode }) => isCode)
  const targets = code.some(({ open }) => open.length) ? code : code.map(file => ({ ...file, open: [...file.lines.keys()] }))
  const modules = code.map(({ path }) => language.module(path, all))
  // A test could not say which of two modules of one name it means.
  return new Set(modules.map(([, name]) => name)).size < modules.length ? null : { language, shown, targets, modules }
}
