// What a change does to keep uncommitted files out of git's sight.
import { plainText } from '../files.js'
import { gitOutput, whole } from './git.js'
import { blobOf } from './listing.js'

export const HIDDEN = 'A rule hides it from agents. If it is in the settings of the project, run with --no-project.'

const oldText = async ({ path, before }) =>
  before ? plainText(await gitOutput(`read the old ${path}`, ['cat-file', 'blob', blobOf(before)])) : ''

const IGNORED = `git ls-files -z --others --ignored --exclude-standard --directory -- "$@" |
  { git check-ignore -z --verbose --stdin || [ $? = 1 ]; }`

/** The untracked files and folders that git ignores by a pattern which the change has added. */
export async function newlyIgnored({ files, paths, prefix }) {
  const before = new Map()
  for (const file of files.filter(({ path }) => /(^|\/)\.gitignore$/.test(path))) {
    before.set(prefix + file.path, new Set((await oldText(file)).split('\n').map(line => line.trim())))
  }
  if (!before.size) return []
  const ran = await flow.exec(['sh', '-c', IGNORED, 'sh', ...paths], { label: 'list the ignored files', local: true })
  return [...whole('git check-ignore', ran).matchAll(/([^\0]*)\0\d*\0([^\0]*)\0([^\0]*)\0/g)]
    .filter(([, source, pattern]) => before.has(source) && !before.get(source).has(pattern.trim()))
    .map(one => one[3])
}
