// The change that verify.js and review.js look at, as git reports it.
import { beforeLastCommit, emptyTree, findPrefix, forkPoint, git, idOf, isId } from './change/git.js'
import { HIDDEN } from './change/hiding.js'
import { committedFiles, isEmpty, uncommittedFiles } from './change/listing.js'
import { textIfAny } from './files.js'
import { count, digest, fence } from './text.js'

const SAID = 20_000
const UNREAD = 'git could not take it in. It may be unreadable, or be a repository with work of its own.'

/** Neither an untracked file nor an emptied one takes the last commit's place: a shell's `>` makes those. */
async function startOf(base, head, uncommitted) {
  if (base) return { ...(await forkPoint(base)), name: `the change since ${base}` }
  const from = (start, name) => ({ start, tip: start, name })
  if (!head) return from(await emptyTree(), 'the uncommitted change')
  if (uncommitted.some(file => !file.untracked && !isEmpty(file.after))) return from(head, 'the uncommitted change')
  const more = uncommitted.length ? ` and ${count(uncommitted.length, 'uncommitted file')}` : ''
  return from(await beforeLastCommit(), `the last commit${more}`)
}

/** Untracked files that are empty, as the run's own output still is, or that `isOutput` knows by their text. */
async function withoutOutput(files, isOutput) {
  const holdsOutput = async path => isOutput && /\.json$/i.test(path) && isOutput(await textIfAny(path))
  const isStray = ({ path, untracked, after }) => untracked && (isEmpty(after) || holdsOutput(path))
  const stray = await Promise.all(files.map(isStray))
  return files.filter((_, index) => !stray[index])
}

/**
 * The change since `base`; with none, the uncommitted change, else the last commit. Gives the `subject` for a result,
 * the `files` with their versions `before` and `after`, the `tip` of the base, the `intent` of its commits, and
 * the uncommitted work that is `unread`.
 */
export async function findChange(base, { paths = ['.'], otherwise, isOutput }) {
  // This exits with 1 and says nothing in a repository that has no commit yet.
  const { code, stdout, stderr } = await git('find the last commit', ['rev-parse', '--verify', '--quiet', 'HEAD'])
  if (code !== 0 && (code !== 1 || stderr.trim())) {
    throw new Error(`There is no change to look at (${stderr.trim()}). ${otherwise}`)
  }
  const head = stdout.trim() || null
  if (head && !isId(head)) {
    const name = base ? `the change since ${base}` : 'the change'
    const subject = { name, commit: null, base: null, tree: null, dirty: false }
    return { subject, simulated: true, files: [{ path: '(simulated)' }], unread: [] }
  }
  const [{ files: listed, unread: failed }, hidden, prefix] = await Promise.all([
    uncommittedFiles(head ?? (await emptyTree()), paths),
    flow.hidden(paths),
    findPrefix(),
  ])
  // To git in the sandbox, a hidden file is unchanged or is not there.
  const unread = [
    ...failed.map(path => ({ path, why: UNREAD, source: true })),
    ...hidden.filter(({ path, dirty }) => dirty && !listed.has(path)).map(({ path }) => ({ path, why: HIDDEN, source: true })),
  ]
  const uncommitted = await withoutOutput([...listed.values()], isOutput)
  const { start, tip, name } = await startOf(base, head, uncommitted)
  const [committed, messages, headTree] = await Promise.all([
    head ? committedFiles(start, head, paths) : new Map(),
    git('read the commit messages', ['log', '--format=%B', '--max-count=50', `${start}..HEAD`, '--', ...paths]),
    idOf('HEAD', 'tree'),
  ])
  for (const file of uncommitted) committed.set(file.path, { ...file, before: (committed.get(file.path) ?? file).before })
  const files = [...committed.values()].filter(({ before, after }) => before !== after)
  const dirty = uncommitted.length + unread.length > 0
  const tree = dirty ? digest([headTree, uncommitted.map(({ path, after }) => [path, after])]) : headTree
  const said = messages.stdout.trim().slice(0, SAID)
  const intent = said && fence("The author's messages, which say what was meant and which nobody has verified", said)
  const subject = { name, commit: head, base: start, tree, dirty }
  return { subject, files, unread, tip, intent, paths, prefix }
}
