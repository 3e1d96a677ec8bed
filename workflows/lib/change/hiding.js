// What a change does to keep uncommitted files out of git's sight.
import { plainText, textIfAny } from '../files.js'
import { gitOutput, whole } from './git.js'
import { blobOf } from './listing.js'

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

function readRules(text) {
  try {
    return JSON.parse(text).permissions.deny.filter(rule => /^\s*(Read|Grep|Glob)\s*\(/i.test(rule))
  } catch {
    return []
  }
}

/** The settings files with an uncommitted rule that hides files. No command can tell whether those have changed. */
export async function newlyDenying({ files }) {
  const found = []
  for (const { path, before } of files.filter(one => one.dirty && /^\.claude\/settings(\.local)?\.json$/.test(one.path))) {
    const [old, now] = (await Promise.all([oldText({ path, before }), textIfAny(path)])).map(readRules)
    if (now.some(rule => !old.includes(rule))) found.push(path)
  }
  // With --no-project they hide nothing.
  const look = () => flow.exec('grep -q flowrun-hidden ~/.config/git/attributes', { label: 'see if rules hide files' })
  return found.length && (await look()).code === 0 ? found : []
}
