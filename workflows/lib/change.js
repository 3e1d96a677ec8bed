// The change that verify.js and review.js look at, as git reports it.
import { count, fence, paragraphs } from './text.js'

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

/** Those of the files that a rule hides from agents. The sandbox's git gives them this attribute. */
async function hiddenAmong(files) {
  if (!files.length) return []
  const output = await gitOutput(['check-attr', '-z', '--stdin', 'flowrun-hidden'], { stdin: files.join('\0') })
  return [...output.matchAll(/([^\0]*)\0[^\0]*\0([^\0]*)\0/g)].filter(one => one[2] === 'set').map(one => one[1])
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
    // The base of work that began before the first commit.
    if (base === (await emptyTree())) return base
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
  const [messages, listed, untracked] = await Promise.all([
    git(['log', '--format=%B', '--max-count=50', `${since}..HEAD`, '--', ...paths]),
    gitPaths(['diff', '--name-only', '--no-renames', '--relative', since, '--', ...paths]),
    gitPaths(['ls-files', '--others', '--exclude-standard', '--', ...paths]),
  ])
  const hidden = await hiddenAmong(listed)
  const changed = listed.filter(path => !hidden.includes(path))
  const shown = [...paths, ...hidden.map(path => `:(exclude,literal)${path}`)]
  const diff = await gitOutput(['diff', '--no-color', '--no-ext-diff', '--no-textconv', '--relative', since, '--', ...shown])
  if (hidden.length) log(`Deny rules keep ${count(hidden.length, 'changed file')} from the agents: ${hidden.join(', ')}`)
  const text = paragraphs(
    `The subject is ${name}, which is already applied in the workspace. "git diff ${since}" shows it.`,
    changed.length && fence('Changed files', changed.join('\n')),
    untracked.length && fence('New files that the diff leaves out, to be read whole', untracked.join('\n')),
    hidden.length && fence('Changed files that a deny rule hides, and that nobody can check', hidden.join('\n')),
    diff && fence('The diff', diff.slice(0, SHOWN)),
    diff.length > SHOWN && 'The diff is cut short here. Get the rest from git, file by file.',
  )
  const said = messages.stdout.trim().slice(0, SAID)
  const intent = said && fence("The author's messages, which say what was meant and which nobody has verified", said)
  return { name, since, files: [...changed, ...untracked], text, intent }
}
