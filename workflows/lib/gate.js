// Measures what review's fixers change, and alone may commit it.
import { check, dedupe } from 'flowrun'
import { git } from './change.js'
import { count, paragraphs, shorten } from './text.js'

// The index and the objects are scratch copies, so this changes nothing even where there is no sandbox.
// Running a test leaves .pyc files, which are no part of a fix even in a project that does not ignore them.
const HASH_CHANGES = `set -e
objects=$(cd "$(git rev-parse --git-path objects)" && pwd)
index=$(git rev-parse --git-path index)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
[ ! -f "$index" ] || cp -p "$index" "$scratch/index"
export GIT_INDEX_FILE="$scratch/index" GIT_OBJECT_DIRECTORY="$scratch"
export GIT_ALTERNATE_OBJECT_DIRECTORIES="$objects"
git add --all . ':(exclude)*.pyc'
git diff --cached --raw -z --no-abbrev --no-renames --relative`

/** Each file that differs from the last commit, with a token of its content. */
export async function uncommitted() {
  const { code, stdout, stderr, truncated } = await flow.exec(HASH_CHANGES, { label: 'see what has changed' })
  if (code !== 0 || truncated) {
    throw new Error(`fix needs git to tell what the fixers change: ${stderr.trim() || 'too many files differ'}`)
  }
  return new Map([...stdout.matchAll(/(:[^\0]*)\0([^\0]*)\0/g)].map(([, token, path]) => [path, token]))
}

/** Measures what fixers change. `owners` is what was uncommitted before any of them, `dirty` what is now. */
export async function watchChanges() {
  const owners = await uncommitted()
  return {
    owners,
    dirty: owners,
    async sinceLastLook() {
      const [before, after] = [this.dirty, await uncommitted()]
      this.dirty = after
      return dedupe([...before.keys(), ...after.keys()]).filter(file => before.get(file) !== after.get(file))
    },
  }
}

async function commit(fixed, files, dirty) {
  if (!files.length) return { note: 'The suite is green, and there is no fix to commit.' }
  const titles = fixed.map(({ title }) => `- ${shorten(title, 200)}`).join('\n')
  const message = paragraphs(`Fix ${count(fixed.length, 'review finding')}`, titles)
  for (const words of [['add'], ['commit', '--quiet', '--only', '--message', message]]) {
    const { code, stdout, stderr } = await git(['--literal-pathspecs', ...words, '--', ...files], {
      grants: ['commit'],
    })
    if (code !== 0) return { failed: true, note: `git ${words[0]} failed: ${shorten(stderr || stdout, 300)}` }
  }
  const id = (await git(['rev-parse', '--short', 'HEAD'])).stdout.trim()
  const left = dirty.size > files.length ? ' Your changes to other files are still uncommitted.' : ''
  return { id, note: `The suite is green, and the fixes are in commit ${id}, which is not pushed.${left}` }
}

/**
 * Runs the suite, and commits the fixed files if it is green. If it is not, no finding stays FIXED.
 * Gives `{ outcome, note, suite, commit }`.
 */
export async function gate(findings, { owners, dirty }, { test, timeoutMs, mayCommit }) {
  const held = (outcome, why, suite) => ({ outcome, suite, note: `${why} Nothing was committed.` })
  const fixed = findings.filter(({ fix }) => fix?.status === 'FIXED')
  if (!test && !fixed.length && !findings.some(({ fix }) => fix?.files.length)) return { outcome: 'confirmed' }
  const suite = test ? await check(test, { timeoutMs }) : undefined
  if (suite?.outcome !== 'confirmed') {
    const why = suite
      ? `The suite is not green. ${suite.reason}`
      : 'No suite has checked the fixes: give one with -a test=COMMAND.'
    for (const { fix } of fixed) Object.assign(fix, { status: 'UNVERIFIED', reason: `${why} ${fix.reason}` })
    return held(suite?.outcome ?? 'unverified', why, suite)
  }
  const stray = findings.flatMap(({ fix }) => (fix && fix.status !== 'FIXED' ? fix.files : []))
  if (stray.length) {
    return held('unverified', `A fixer whose fix was not shown left changes in ${dedupe(stray).join(', ')}.`, suite)
  }
  if (!mayCommit) return held('confirmed', 'The suite is green, but the commit grant was denied.', suite)
  const files = dedupe(fixed.flatMap(({ fix }) => fix.files)).filter(file => dirty.has(file))
  const shared = files.filter(file => owners.has(file))
  if (shared.length) {
    const why = `The suite is green, but the fixes lie among uncommitted work of yours in ${shared.join(', ')}.`
    return held('confirmed', why, suite)
  }
  const { id, failed, note } = await commit(fixed, files, dirty)
  return { outcome: failed ? 'unverified' : 'confirmed', suite, note, commit: id }
}
