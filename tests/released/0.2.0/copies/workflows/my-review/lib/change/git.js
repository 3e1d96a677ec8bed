// Asks git, in the sandbox.
const FETCH_ALL = '"git fetch --unshallow" (in GitHub Actions: fetch-depth: 0 on the checkout step)'

export const git = (label, args, options) => flow.exec(['git', '--no-optional-locks', ...args], { label, ...options })

/** All that a command printed. A failure is an error, and so is output that was cut. */
export function whole(what, { code, stdout, stderr, truncated }) {
  if (code !== 0) throw new Error(`${what} failed: ${stderr.trim() || `exit code ${code}`}`)
  if (truncated) throw new Error('The change has too many files to list. Give a nearer base, or ignore some.')
  return stdout
}

export const gitOutput = async (label, args, options) => whole(`git ${args[0]}`, await git(label, args, options))

// The index and new objects are scratch copies, so a script changes nothing even where there is no sandbox.
const IN_SCRATCH = `set -e -o pipefail
objects=$(cd "$(git rev-parse --git-path objects)" && pwd)
index=$(git rev-parse --git-path index)
scratch=$(mktemp -d)
trap 'rm -r -f "$scratch"' EXIT
[ ! -f "$index" ] || cp -p "$index" "$scratch/index"
export GIT_INDEX_FILE="$scratch/index" GIT_OBJECT_DIRECTORY="$scratch"
export GIT_ALTERNATE_OBJECT_DIRECTORIES="$objects"`

// A worker has none of the user's filters, and would take every file of Git LFS for changed.
export const inScratch = (script, options) => flow.exec(`${IN_SCRATCH}\n${script}`, { ...options, local: true })

/** What a dry run's command prints is not. */
export const isId = text => typeof text === 'string' && /^([\da-f]{40}|[\da-f]{64})$/.test(text)

/** The id of the commit or tree that `name` stands for, or null. */
export async function idOf(name, type = 'commit') {
  const words = ['rev-parse', '--verify', '--quiet', '--end-of-options', `${name}^{${type}}`]
  const { code, stdout } = await git(`find the ${type} of ${name}`, words)
  return code === 0 && isId(stdout.trim()) ? stdout.trim() : null
}

export const emptyTree = async () =>
  (await gitOutput('name the empty tree', ['hash-object', '-t', 'tree', '--stdin'], { stdin: '' })).trim()

export const leadsToHead = async id =>
  isId(id) && (await git(`look for ${id.slice(0, 7)} in the history`, ['merge-base', '--is-ancestor', id, 'HEAD'])).code === 0

/** The `tip` of `base`, and the `start`: where the work left it. What has landed there since is no part of the change. */
export async function forkPoint(base) {
  if (base.startsWith('-')) throw new Error(`base "${base}" is not a branch, tag or commit.`)
  const tip = await idOf(base)
  if (!tip) {
    // The base of work that began before the first commit.
    if (base === (await emptyTree())) return { start: base, tip: base }
    const [, remote, branch] = base.match(/^(origin|upstream)\/([^~^]+)/) ?? []
    const refspec = remote ? `${remote} ${branch}:refs/remotes/${remote}/${branch}` : `origin ${base}:${base}`
    const fetchIt = /[~^]|^[\da-f]{7,}$/.test(base) ? '' : `Fetch it with "git fetch ${refspec}". `
    throw new Error(`base "${base}" is not in this repository. ${fetchIt}A shallow clone needs ${FETCH_ALL}.`)
  }
  const { code, stdout } = await git('find where the change starts', ['merge-base', tip, 'HEAD'])
  if (code === 0) return { start: stdout.trim(), tip }
  throw new Error(`base "${base}" shares no history with HEAD here. A shallow clone needs ${FETCH_ALL}.`)
}

/** The workspace's folder in the repository, such as "app/", or '' at the top. */
export const findPrefix = async () =>
  (await gitOutput('find the folder in the repository', ['rev-parse', '--show-prefix'])).replace(/\n$/, '')

export async function beforeLastCommit() {
  const parent = await idOf('HEAD^')
  const isShallow = () => gitOutput('see if the clone is shallow', ['rev-parse', '--is-shallow-repository'])
  if (!parent && (await isShallow()).trim() === 'true') {
    throw new Error(`This shallow clone lacks the commit before the last one. It needs ${FETCH_ALL}.`)
  }
  return parent ?? emptyTree()
}
