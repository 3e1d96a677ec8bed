// Files that the user names in arguments.
import { dedupe } from './lists.js'

const literal = path => path.replace(/[*?[\]{}]/g, '[$&]')

/** A path as people type it, as flow.glob gives it. */
export const tidyPath = path =>
  path
    .trim()
    .replace(/^(\.\/)+/, '')
    .replace(/\/+$/, '') || '.'

function withoutDots(path) {
  const parts = []
  for (const part of path.trim().split('/')) {
    if (part === '..') parts.pop()
    else if (part && part !== '.') parts.push(part)
  }
  return parts.join('/')
}

/** A script does not know where the workspace is, so a path from outside it is matched by its end. */
export function sameFile(one, other) {
  const leadsTo = (long, short) =>
    /^\s*(\/|~|\.\.\/)/.test(long) && `/${withoutDots(long)}`.endsWith(`/${withoutDots(short)}`)
  return withoutDots(one) === withoutDots(other) || leadsTo(one, other) || leadsTo(other, one)
}

/** What a citation may point into: its path, and each word of its command. */
export const pathsCited = ({ path, command }) => [path, ...(command ?? '').split(/[\s"'<>|;]+/)].filter(Boolean)

/** Whether a citation points into this file, by its path or by a command that names it. */
export const cites = (citation, path) => Boolean(path) && pathsCited(citation).some(name => sameFile(name, path))

async function namesFile(text) {
  if (!/\s/.test(text)) return true
  if (!/^[^\n]+\.(md|markdown|txt|rst|html?|jsonl?|csv|tsv)$/i.test(text)) return false
  return /^\.{0,2}\/\S/.test(text) || (await flow.glob(literal(text)).catch(() => [])).length > 0
}

/** `{ text, path }` for an argument that is a file's name or the text itself. With no spaces it is a name. */
export async function textOrFile(argument, what) {
  const given = argument.trim()
  if (!given || !(await namesFile(given))) return { text: given }
  try {
    return { text: await flow.read(given), path: tidyPath(given) }
  } catch (error) {
    const cause = error.message.replace(/^flow\.read: (cannot read .*?: )?|\.$/g, '')
    const why = /\s|\.\w+$/.test(given) ? '' : ' Text with no spaces is taken for a path.'
    throw new Error(`Cannot read the ${what} "${given}": ${cause}.${why}`)
  }
}

/** Without the marks of its encoding and its line ends. UTF-16 is readable without its zeros. */
export const plainText = text => text.replace(/\0/g, '').replace(/^[\ufeff\ufffd]+/, '').replace(/\r\n/g, '\n')

/** A file's text, or '' if there is none. Unlike flow.read, this counts as no failed call. */
export const textIfAny = path =>
  flow.exec(['cat', '--', path], { label: `read ${path}` }).then(({ stdout }) => plainText(stdout), () => '')

/** The files that each of these files, folders or glob patterns stands for, and those that matched none. */
async function findFiles(patterns) {
  const found = await Promise.all(
    patterns.map(tidyPath).map(async pattern => {
      if (pattern === '.') return flow.glob('**/*')
      for (const guess of dedupe([`${literal(pattern)}/**/*`, literal(pattern), pattern])) {
        const files = await flow.glob(guess)
        if (files.length) return files
      }
      return []
    }),
  )
  return { files: dedupe(found.flat()), unmatched: patterns.filter((_, index) => !found[index].length) }
}

export const describePaths = paths => (paths.join() === '.' ? 'the workspace' : paths.join(', '))

export const UNREADABLE = new RegExp(
  String.raw`\.(png|jpe?g|gif|webp|ico|bmp|pdf|zip|gz|tgz|xz|bz2|7z|jar|whl|woff2?|ttf|otf|eot|mp[34]|wav|ogg` +
    String.raw`|webm|mov|so|dylib|dll|exe|o|a|class|pyc|wasm|db|sqlite3?|docx?|xlsx?|pptx?|parquet|bin` +
    String.raw`|lock|map|min\.js|min\.css)$|(^|/)(package-lock\.json|pnpm-lock\.yaml|go\.sum)$`,
  'i',
)

/** As for git, a pattern that starts with ":!" leaves files `out`, and alone it leaves them out of all. */
export function sortPatterns(patterns) {
  const out = patterns.filter(one => one.startsWith(':!')).map(one => tidyPath(one.slice(2)))
  const wanted = patterns.filter(one => !one.startsWith(':!'))
  return { wanted: out.length && !wanted.length ? ['.'] : wanted, out }
}

/** The `files` that `patterns` stand for, and apart the binary and generated ones. A slip in one is an error. */
export async function findSource(patterns) {
  const { wanted, out: names } = sortPatterns(patterns)
  const { files: all, unmatched } = await findFiles(wanted)
  // What is left out may be hidden, and then it cannot be listed.
  const globs = names.filter(one => /[*?[{]/.test(one)).map(one => flow.glob(one).catch(() => []))
  const out = new Set((await Promise.all(globs)).flat())
  const files = all.filter(path => !out.has(path) && !names.some(name => `${path}/`.startsWith(`${name}/`)))
  // With no file at all the run is unverified. With some, going on would pass for a look at them all.
  if (files.length && unmatched.length) {
    throw new Error(`No file matches "${unmatched[0]}". Paths count from the workspace.`)
  }
  return { files: files.filter(path => !UNREADABLE.test(path)), skipped: files.filter(path => UNREADABLE.test(path)) }
}

export const sourceFiles = async patterns => (await findSource(patterns)).files
