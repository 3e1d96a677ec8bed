// Which files differ, by git's plumbing, which takes no advice from the change on what to leave out.
// A version of a file is its mode and its object's id, as in "100644 e69de29…", or null where there is no file.
import { shellWord } from '../text.js'
import { gitOutput, inScratch, whole } from './git.js'

const RAW = ['--raw', '-z', '--no-abbrev', '--no-renames', '--relative', '--ignore-submodules=none']

export const modeOf = version => version?.split(' ')[0]
export const blobOf = version => version?.split(' ')[1]
export const isEmpty = version => /^\d+ (e69de29bb2d1d6434b8b29ae775ad8c2|473a0f4c3be8a93681a267e3b1e9a7dc)/.test(version)

const versionOf = (mode, id) => (Number(mode) ? `${mode} ${id}` : null)
const names = output => output.split('\0').filter(Boolean)

function readRaw(output) {
  const files = new Map()
  for (const [, oldMode, mode, oldId, id, name] of output.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w+\0([^\0]*)\0/g)) {
    // Two names that are not UTF-8 can read alike.
    let path = name
    while (files.has(path)) path += '\ufffd'
    files.set(path, { path, before: versionOf(oldMode, oldId), after: versionOf(mode, id) })
  }
  return files
}

export const committedFiles = async (start, head, paths) =>
  readRaw(await gitOutput(['diff-tree', '-r', ...RAW, start, head, '--', ...paths]))

// No name is "/", so it divides the lists.
const uncommittedScript = (head, paths) => `set -- ${paths.map(shellWord).join(' ')}
git ls-files -z --others --exclude-standard -- "$@" > "$scratch/untracked"
git ls-files -z --modified -- "$@" | cat - "$scratch/untracked" | while IFS= read -r -d '' name; do
  if [ -L "$name" ] || [ ! -e "$name" ] || [ -d "$name" ] || { [ -f "$name" ] && true < "$name"; }; then
    printf '%s\\0' "$name"
  fi
done | git update-index --add --remove --replace -z --stdin
git diff-index --cached ${RAW.join(' ')} ${head} -- "$@"
printf '/\\0'
cat "$scratch/untracked"
printf '/\\0'
git ls-files -z --others --exclude-standard -- "$@"
printf '/\\0'
git diff-files --raw -z --no-abbrev --relative --ignore-submodules=untracked -- "$@"`

/** The `files` that differ from `head`, and the paths that differ too but that git could not read (`unread`). */
export async function uncommittedFiles(head, paths) {
  const ran = await inScratch(uncommittedScript(head, paths), { label: 'list the uncommitted work' })
  const [raw, untracked, left, changing] = whole('Listing the uncommitted work', ran).split(/(?<=^|\0)\/\0/)
  const files = readRaw(raw)
  const isNew = new Set(names(untracked))
  for (const file of files.values()) Object.assign(file, { dirty: true, untracked: isNew.has(file.path) })
  const submodules = [...readRaw(changing).values()].filter(({ before }) => modeOf(before) === '160000')
  return { files, unread: [...names(left), ...submodules.map(({ path }) => path)] }
}

/** Those of the files that a rule hides from agents. The sandbox's git gives them this attribute. */
export async function hiddenAmong(paths) {
  if (!paths.length) return new Set()
  // With no index, git reads none of the project's .gitattributes files, which could set it or take it away.
  const script = 'GIT_INDEX_FILE=/no/such/index git check-attr --cached -z --stdin flowrun-hidden'
  const output = whole('git check-attr', await flow.exec(script, { stdin: paths.join('\0') }))
  const found = [...output.matchAll(/([^\0]*)\0[^\0]*\0([^\0]*)\0/g)]
  return new Set(found.filter(one => one[2] === 'set').map(one => one[1]))
}

const IGNORED = `git ls-files -z --others --ignored --exclude-standard --directory -- "$@" |
  { git check-ignore -z --verbose --stdin || [ $? = 1 ]; }`

/** The untracked files and folders that git ignores by a pattern which one of these .gitignore files has gained. */
export async function newlyIgnored(gitignores, paths, prefix) {
  if (!gitignores.length) return []
  const before = new Map()
  for (const file of gitignores) {
    const text = file.before ? await gitOutput(['cat-file', 'blob', blobOf(file.before)]) : ''
    before.set(prefix + file.path, new Set(text.split('\n').map(line => line.trim())))
  }
  const output = whole('git check-ignore', await flow.exec(['sh', '-c', IGNORED, 'sh', ...paths]))
  return [...output.matchAll(/([^\0]*)\0\d*\0([^\0]*)\0([^\0]*)\0/g)]
    .filter(([, source, pattern]) => before.has(source) && !before.get(source).has(pattern.trim()))
    .map(one => one[3])
}
