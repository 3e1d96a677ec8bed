// The change that verify.js and review.js look at, as git reports it.
import { fence, paragraphs } from './text.js'

const SHOWN = 60_000
const SAID = 20_000
const FETCH_ALL = '"git fetch --unshallow" (in GitHub Actions: fetch-depth: 0 on the checkout step)'

export const git = (args, options) => flow.exec(['git', '--no-optional-locks', ...args], options)

async function gitOutput(args, options) {
  const { code, stdout, stderr } = await git(args, options)
  if (code !== 0) throw new Error(`git ${args[0]} failed: ${stderr.trim() || `exit code ${code}`}`)
  return stdout
}

/** The names that a git command lists, whatever characters they hold. */
async function gitPaths([name, ...args]) {
  const { code, stdout, stderr, truncated } = await git([name, '-z', ...args])
  if (code !== 0) throw new Error(`git ${name} failed: ${stderr.trim()}`)
  if (truncated) throw new Error('The change has too many files to list. Give a nearer base, or commit some.')
  return stdout.split('\0').filter(Boolean)
}

/** The commit that `name` stands for, or null. */
async function commitOf(name) {
  const { code, stdout } = await git([
    'rev-parse',
    '--verify',
    '--quiet',
    '--end-of-options',
    `${name}^{commit}`,
  ])
  return code === 0 ? stdout.trim() : null
}

const emptyTree = async () =>
  (await gitOutput(['hash-object', '-t', 'tree', '--stdin'], { stdin: '' })).trim()

/** Where the work left `base`, so that what has landed there since is not taken for part of the change. */
async function forkPoint(base) {
  if (base.startsWith('-')) throw new Error(`base "${base}" is not a branch, tag or commit.`)
  const commit = await commitOf(base)
  if (!commit) {
    const [, remote, branch] = base.match(/^(origin|upstream)\/([^~^]+)/) ?? []
    const refspec = remote ? `${remote} ${branch}:refs/remotes/${remote}/${branch}` : `origin ${base}:${base}`
    const fetchIt = /[~^]|^[\da-f]{7,}$/.test(base) ? '' : `Fetch it with "git fetch ${refspec}". `
    throw new Error(`base "${base}" is not in this repository. ${fetchIt}A shallow clone needs ${FETCH_ALL}.`)
  }
  const { code, stdout } = await git(['merge-base', commit, 'HEAD'])
  if (code === 0) return stdout.trim()
  throw new Error(`base "${base}" shares no history with HEAD here. A shallow clone needs ${FETCH_ALL}.`)
}

async function startOf(base, head, paths) {
  if (base) return { since: await forkPoint(base), name: `the change since ${base}` }
  if (!head) return { since: await emptyTree(), name: 'the uncommitted change' }
  const dirty = await gitPaths(['status', '--porcelain', '--untracked-files=normal', '--', ...paths])
  if (dirty.length) return { since: head, name: 'the uncommitted change' }
  const parent = await commitOf('HEAD^')
  if (!parent && (await gitOutput(['rev-parse', '--is-shallow-repository'])).trim() === 'true') {
    throw new Error(`This shallow clone lacks the commit before the last one. It needs ${FETCH_ALL}.`)
  }
  return { since: parent ?? (await emptyTree()), name: 'the last commit' }
}

/**
 * The change since `base`; with none, the uncommitted change, else the last commit. Gives its `name`, the
 * commit that it starts from (`since`), its `files`, `text` that shows it to an agent, and the `intent` of its commits.
 */
export async function findChange(base, { paths = ['.'], otherwise }) {
  // This exits with 1 and says nothing in a repository that has no commit yet.
  const { code, stdout, stderr } = await git(['rev-parse', '--verify', '--quiet', 'HEAD'])
  if (code !== 0 && (code !== 1 || stderr.trim())) {
    throw new Error(`There is no change to look at (${stderr.trim()}). ${otherwise}`)
  }
  const { since, name } = await startOf(base, stdout.trim(), paths)
  const [messages, changed, untracked, diff] = await Promise.all([
    git(['log', '--format=%B', '--max-count=50', `${since}..HEAD`, '--', ...paths]),
    gitPaths(['diff', '--name-only', '--no-renames', '--relative', since, '--', ...paths]),
    gitPaths(['ls-files', '--others', '--exclude-standard', '--', ...paths]),
    gitOutput(['diff', '--no-color', '--no-ext-diff', '--no-textconv', '--relative', since, '--', ...paths]),
  ])
  const text = paragraphs(
    `The subject is ${name}, which is already applied in the workspace. "git diff ${since}" shows it.`,
    changed.length && fence('Changed files', changed.join('\n')),
    untracked.length && fence('New files that the diff leaves out, to be read whole', untracked.join('\n')),
    diff && fence('The diff', diff.slice(0, SHOWN)),
    diff.length > SHOWN && 'The diff is cut short here. Get the rest from git, file by file.',
  )
  const said = messages.stdout.trim().slice(0, SAID)
  const intent = said && fence("The author's messages, which say what was meant and which nobody has verified", said)
  return { name, since, files: [...changed, ...untracked], text, intent }
}
