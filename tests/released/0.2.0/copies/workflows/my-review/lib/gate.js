// Measures what review's fixers change, and alone may commit it.
import { check, dedupe } from 'flowrun'
import { git, inScratch } from './change/git.js'
import { sameFile } from './files.js'
import { isTest } from './guard.js'
import { changedBy, without } from './proofs.js'
import { count, paragraphs, shorten } from './text.js'

// Running a test leaves .pyc files, which are no part of a fix even in a project that does not ignore them.
const HASH_CHANGES = `git add --all . ':(exclude)*.pyc'
git diff --cached --raw -z --no-abbrev --no-renames --relative`

/** Each file that differs from the last commit, with a token of its content. */
export async function uncommitted() {
  const { code, stdout, stderr, truncated } = await inScratch(HASH_CHANGES, { label: 'see what has changed' })
  if (code !== 0 || truncated) {
    throw new Error(`fix needs git to tell what the fixers change: ${stderr.trim() || 'too many files differ'}`)
  }
  return new Map([...stdout.matchAll(/(:[^\0]*)\0([^\0]*)\0/g)].map(([, token, path]) => [path, token]))
}

/** Tells the run's own changes from the owner's. `owners` are the files that hold work of theirs. */
export async function watchChanges() {
  let dirty = await uncommitted()
  const owners = new Set(dirty.keys())

  /** The files that changed since the last look. Any that is not among `ours` is the owner's doing. */
  async function look(ours = []) {
    const [before, after] = [dirty, await uncommitted()]
    dirty = after
    const changed = dedupe([...before.keys(), ...after.keys()]).filter(file => before.get(file) !== after.get(file))
    for (const file of changed) if (!ours.some(path => sameFile(path, file))) owners.add(file)
    return changed
  }

  /** `change` gives the paths that it wrote. This gives those that git sees changed. */
  async function own(change) {
    await look()
    const ours = await change()
    return (await look(ours)).filter(file => ours.some(path => sameFile(path, file)))
  }

  return { owners, look, own, dirty: () => dirty }
}

/** A new test can switch old ones off, so the suite must also pass without the tests that were added. */
async function runSuite(test, added, timeoutMs) {
  const whole = await check(test, { timeoutMs })
  const unnamed = added.filter(file => !test.includes(file.replace(/.*\/|\.[^.]*$/g, '')))
  const hadTests = unnamed.length && (await flow.glob('**/*')).some(file => isTest(file) && !added.includes(file))
  if (!hadTests) return whole
  const old = await check(without(unnamed, test), { timeoutMs, label: 'the suite, without the new tests' })
  if (old.outcome === whole.outcome) return whole
  const [red, says] = whole.outcome === 'confirmed' ? [old, 'with'] : [whole, 'without']
  return { ...red, reason: `${red.reason} It passes only ${says} the new tests: ${unnamed.join(', ')}.` }
}

async function commit(fixed, files, dirty) {
  if (!files.length) return { note: 'The suite is green, and there is no fix to commit.' }
  const titles = fixed.map(({ title }) => `- ${shorten(title, 200)}`).join('\n')
  const message = paragraphs(`Fix ${count(fixed.length, 'review finding')}`, titles)
  for (const words of [['add'], ['commit', '--quiet', '--only', '--message', message]]) {
    const { code, stdout, stderr } = await git(`${words[0]} the fixes`, ['--literal-pathspecs', ...words, '--', ...files], {
      grants: ['commit'],
    })
    if (code !== 0) return { failed: true, note: `git ${words[0]} failed: ${shorten(stderr || stdout, 300)}` }
  }
  const id = (await git('name the commit', ['rev-parse', '--short', 'HEAD'])).stdout.trim()
  const left = dirty.size > files.length ? ' Your changes to other files are still uncommitted.' : ''
  return { id, note: `The suite is green, and the fixes are in commit ${id}, which is not pushed.${left}` }
}

/**
 * Runs the suite, and commits the fixed files if it is green. If it is not, no finding stays FIXED.
 * Gives `{ outcome, note, suite, commit }`.
 */
export async function gate(findings, changes, { test, timeoutMs, mayCommit }) {
  const held = (outcome, why, suite) => ({ outcome, suite, note: `${why} Nothing was committed.` })
  const fixed = findings.filter(({ fix }) => fix?.status === 'FIXED')
  const touched = changedBy(findings)
  if (!test && !fixed.length && !touched.length) return { outcome: 'confirmed' }
  const unproven = (outcome, why, suite) => {
    for (const { fix } of fixed) Object.assign(fix, { status: 'UNVERIFIED', reason: `${why} ${fix.reason}` })
    return held(outcome, why, suite)
  }
  if (!test) return unproven('unverified', 'No suite has checked the fixes: give one with -a test=COMMAND.')
  const suite = await runSuite(test, touched.filter(isTest), timeoutMs)
  if (suite.outcome !== 'confirmed') return unproven(suite.outcome, `The suite is not green. ${suite.reason}`, suite)
  const late = (await changes.look()).filter(file => touched.includes(file))
  if (late.length) return unproven('unverified', `Something changed ${late.join(', ')} while the suite ran.`, suite)
  const [owners, dirty] = [changes.owners, changes.dirty()]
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
