// Files that the user names in arguments.
import { dedupe } from './lists.js'

const literal = path => path.replace(/[*?[\]{}]/g, '[$&]')

/** A path as people type it, as flow.glob gives it. */
export const tidyPath = path =>
  path
    .trim()
    .replace(/^(\.\/)+/, '')
    .replace(/\/+$/, '') || '.'

/** Whether a citation points into this file, by its path or by a command that names it. */
export function cites(citation, path) {
  if (!path) return false
  const file = tidyPath(path)
  const names = [citation.path ?? '', ...(citation.command ?? '').split(/[\s"'<>|;]+/)].map(tidyPath)
  return names.some(name => name === file || (name.startsWith('/') && name.endsWith(`/${file}`)))
}

async function namesFile(text) {
  if (!/\s/.test(text)) return true
  if (!/^[^\n]+\.(md|markdown|txt|rst|html?|jsonl?)$/i.test(text)) return false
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
    throw new Error(`Cannot read the ${what} "${given}": ${cause}. Text with no spaces is taken for a path.`)
  }
}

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

const UNREADABLE = new RegExp(
  String.raw`\.(png|jpe?g|gif|webp|ico|bmp|pdf|zip|gz|tgz|xz|bz2|7z|jar|whl|woff2?|ttf|otf|eot|mp[34]|wav|ogg` +
    String.raw`|webm|mov|so|dylib|dll|exe|o|a|class|pyc|wasm|db|sqlite3?|docx?|xlsx?|pptx?|parquet|bin` +
    String.raw`|lock|map|min\.js|min\.css)$|(^|/)(package-lock\.json|pnpm-lock\.yaml|go\.sum)$`,
  'i',
)

/** The files that `patterns` stand for, but for binary and generated ones. A slip in one is an error. */
export async function sourceFiles(patterns) {
  const { files, unmatched } = await findFiles(patterns)
  // With no file at all the run is unverified. With some, going on would pass for a look at them all.
  if (files.length && unmatched.length) {
    throw new Error(`No file matches "${unmatched[0]}". Paths count from the workspace.`)
  }
  return files.filter(path => !UNREADABLE.test(path))
}
