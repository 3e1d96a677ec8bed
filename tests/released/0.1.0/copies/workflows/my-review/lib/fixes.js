// The second half of review.js: fixers, and the gate that alone may commit their work.
import { attempt, check, dedupe, evidenceSchema, fence, shape, tieKeeps } from 'flowrun'
import { git } from './change.js'
import { cites } from './files.js'
import { oneOf } from './shapes.js'
import { count, paragraphs, shorten } from './text.js'
import { asVote, decide } from './votes.js'

const FIX = `A review reports the fault below. Reviewers are often wrong, so first see for yourself whether it
is real. Then answer with one of:

- FIXED: you wrote a test that failed because of the fault, mended the cause, and saw the test pass.
- NOT-REAL: the fault does not exist. Cite what shows it, and change nothing.
- DEFERRED: it is real, but mending it takes a decision of the owner's or a far larger change. Say which,
  and change nothing.

Mend this fault and no other. Do not stage, commit or stash: a gate runs the suite and commits after you.`

const ANSWER = shape({
  evidence: evidenceSchema,
  reason: 'What you found and what you did, in two or three sentences.',
  test: 'The path of the test file that now locks the fix; empty if there is none.',
  status: oneOf('FIXED', 'NOT-REAL', 'DEFERRED'),
})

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
  const { code, stdout, stderr, truncated } = await flow.exec(HASH_CHANGES)
  if (code !== 0 || truncated) {
    throw new Error(
      `fix needs git to tell what the fixers change: ${stderr.trim() || 'too many files differ'}`,
    )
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

/** Adds `fix` to the finding. What the fixer changed is measured, not taken from its answer. */
export async function fix(finding, changes, { label, test }) {
  const { title, path, line, description } = finding
  const suite = test && fence('The test suite', test)
  const answer = await attempt(
    paragraphs(FIX, suite, fence('The fault', { title, path, line, description })),
    {
      label,
      agentType: 'flowrun:builder',
      grants: ['write'],
      evidence: true,
      schema: ANSWER,
    },
  )
  const files = await changes.sinceLastLook()
  const { status, reason, evidence } = answer ?? { status: 'DEFERRED', reason: 'The fixer gave no answer.' }
  if (status === 'FIXED' && !files.length) {
    return {
      ...finding,
      fix: { status: 'DEFERRED', reason: `Said FIXED, but changed no file: ${reason}`, files },
    }
  }
  const locked =
    status === 'FIXED' ? { test: files.find(file => cites({ path: answer.test }, file)) ?? null } : {}
  const fixed = { ...finding, fix: { status, reason, files, ...locked } }
  if (status !== 'NOT-REAL') return fixed
  // One more refutation: it breaks a tie, but does not overrule two skeptics.
  const refutation = asVote('fixer', { outcome: 'rejected', reason, evidence })
  if (refutation.outcome !== 'rejected') return fixed
  return { ...fixed, ...decide([...finding.votes, refutation], tieKeeps) }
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

/** Runs the suite, and commits the fixed files if it is green. Gives `{ outcome, note, suite, commit }`. */
export async function gate(findings, { owners, dirty }, { test, timeoutMs, mayCommit }) {
  const held = (outcome, why, suite) => ({ outcome, suite, note: `${why} Nothing was committed.` })
  if (!test && !findings.some(({ fix }) => fix?.files.length)) return { outcome: 'confirmed' }
  if (!test) return held('unverified', 'No suite has checked the fixes: give one with -a test=COMMAND.')
  const suite = await check(test, { timeoutMs })
  if (suite.outcome !== 'confirmed')
    return held(suite.outcome, `The suite is not green. ${suite.reason}`, suite)
  const stray = findings.flatMap(({ fix }) => (fix && fix.status !== 'FIXED' ? fix.files : []))
  if (stray.length) {
    return held(
      'unverified',
      `A fixer that fixed nothing left changes in ${dedupe(stray).join(', ')}.`,
      suite,
    )
  }
  if (!mayCommit) return held('confirmed', 'The suite is green, but the commit grant was denied.', suite)
  const fixed = findings.filter(({ fix }) => fix?.status === 'FIXED')
  const files = dedupe(fixed.flatMap(({ fix }) => fix.files)).filter(file => dirty.has(file))
  const shared = files.filter(file => owners.has(file))
  if (shared.length) {
    const why = `The suite is green, but the fixes lie among uncommitted work of yours in ${shared.join(', ')}.`
    return held('confirmed', why, suite)
  }
  const { id, failed, note } = await commit(fixed, files, dirty)
  return { outcome: failed ? 'unverified' : 'confirmed', suite, note, commit: id }
}
