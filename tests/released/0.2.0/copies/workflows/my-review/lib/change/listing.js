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
  readRaw(await gitOutput('list the committed work', ['diff-tree', '-r', ...RAW, start, head, '--', ...paths]))

// No name is "/", so it divides the lists.
const uncommittedScript = (head, paths) => `set -- ${paths.map(shellWord).join(' ')}
git diff-files -z --name-only --relative --diff-filter=D -- "$@" | git update-index --force-remove -z --stdin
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

async function withAttribute(label, command, paths) {
  const ran = paths.length && (await flow.exec(command, { stdin: paths.join('\0'), label }))
  const found = ran ? [...whole('git check-attr', ran).matchAll(/([^\0]*)\0[^\0]*\0([^\0]*)\0/g)] : []
  return new Set(found.filter(one => !['unspecified', 'unset'].includes(one[2])).map(one => one[1]))
}

/**
 * Those of the files that a rule hides from agents. The sandbox's git gives them this attribute. With no index, git
 * reads none of the project's .gitattributes files, which could set it or take it away.
 */
export const hiddenAmong = paths =>
  withAttribute('find hidden files', 'GIT_INDEX_FILE=/no/such/index git check-attr --cached -z --stdin flowrun-hidden', paths)

/** Those of the files whose text in the workspace is not the one in git. */
export const convertedAmong = paths =>
  withAttribute('find converted files', 'git check-attr -z --stdin working-tree-encoding ident', paths)
