// Files that the user names in arguments.
import { dedupe } from './lists.js'

const literal = path => path.replace(/[*?[\]{}]/g, '[$&]')

/** A path as people type it, as flow.glob gives it. */
export const tidyPath = path => path.trim().replace(/^(\.\/)+/, '').replace(/\/+$/, '') || '.'

/** Whether a citation points into this file. */
export const cites = (citation, path) => Boolean(path) && tidyPath(citation.path ?? '') === tidyPath(path)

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
    const help = 'Text with no spaces is taken for a path, which counts from the workspace.'
    throw new Error(`Cannot read the ${what} "${given}": ${error.message.replace(/\.$/, '')}. ${help}`)
  }
}

/** The files that each of these files, folders or glob patterns stands for, and those that matched none. */
export async function findFiles(patterns) {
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
