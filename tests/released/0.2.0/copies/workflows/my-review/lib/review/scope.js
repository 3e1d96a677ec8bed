// What a review covers, and how much of that an earlier result leaves to do.
import { findChange } from '../change.js'
import { findPrefix, gitOutput, idOf, isId, leadsToHead } from '../change/git.js'
import { joined } from '../change/parts.js'
import { ALL_BYTES } from '../change/patches.js'
import { list, showChange } from '../change/showing.js'
import { hiddenIn, readWhole } from '../change/whole.js'
import { describePaths, findSource } from '../files.js'
import { chunk } from '../lists.js'
import { digest, fence, paragraphs } from '../text.js'

const SETTINGS = {
  kind: 'one is of a change and the other of whole files',
  folder: 'it was made in another folder',
  paths: 'it was for other paths',
  dimensions: 'it was for other dimensions',
  require: 'it had another value of require',
  rules: 'the rules in .flowrun/review.md have changed',
}

function isResult(text) {
  try {
    const { summary, subject, covered } = JSON.parse(text)
    return Boolean(summary && subject && covered)
  } catch {
    return false
  }
}

/** Whole files need neither git nor a shell. Without them there is no telling later what has changed. */
async function findWholeFiles(paths) {
  const { files, skipped } = await findSource(paths)
  const [commit, status, prefix, hashed] = await Promise.all([
    idOf('HEAD').catch(() => null),
    gitOutput('look for uncommitted work', ['status', '--porcelain', '--', ...paths]).catch(() => ''),
    findPrefix().catch(() => ''),
    flow
      .exec(['xargs', '-0', 'git', 'hash-object', '--no-filters', '--'], { stdin: files.join('\0'), label: 'hash the files' })
      .then(({ stdout }) => stdout.split('\n').filter(isId), () => []),
  ])
  const known = hashed.length === files.length
  const versions = files.map((path, index) => ({ path, before: null, after: known ? hashed[index] : 'unknown' }))
  const tree = known ? digest(versions) : null
  const subject = { name: describePaths(paths), commit, base: null, tree, dirty: Boolean(commit && status) }
  return { subject, files: versions, unread: await hiddenIn(paths), skipped, tip: commit, prefix, whole: true }
}

/** With no `base`, an earlier result's holds, or the commits between the two runs would go unreviewed. */
export async function findScope({ paths, base, since }) {
  if (paths?.length && !base) return findWholeFiles(paths)
  const start = base ?? ((await leadsToHead(since?.subject?.base)) ? since.subject.base : undefined)
  const otherwise = 'Name the files or folders to review.'
  return findChange(start, { paths: paths?.length ? paths : undefined, otherwise, isOutput: isResult })
}

/** All that must be the same for one review to stand in for another. */
export const settingsOf = (scope, { paths = [], dimensions, require }, rules) => ({
  kind: scope.whole ? 'files' : 'change',
  folder: scope.prefix ?? '',
  paths: [...paths].sort(),
  dimensions: dimensions.map(name => name.toLowerCase()).sort(),
  require,
  rules,
})

export const isReview = result =>
  Boolean(result?.subject?.tree && result.covered?.settings && result.covered.files && result.covered.places) &&
  [result.findings, result.unseen, result.covered.fixed].every(Array.isArray) &&
  Object.keys(result.covered.places).every(id => result.findings.some(one => one?.id === id && one.votes && one.evidence))

const differs = ({ covered }, settings) => key => JSON.stringify(covered.settings[key]) !== JSON.stringify(settings[key])

/**
 * Whether a finding of `earlier` in a file that is not under review is still this review's. It may be in a caller that
 * the change broke. It is not if its code has gone into the base, or the earlier review was of something else.
 */
export const staysOurs = (earlier, { subject }, settings, path) =>
  !['kind', 'folder', 'paths'].some(differs(earlier, settings)) &&
  (earlier.subject.base === subject.base || !Object.hasOwn(earlier.covered.files, path))

export const REWRITTEN = 'its commit is not in the history of this one, as after a force-push'

/** Why an earlier result cannot spare this review any work, or null if it can. */
export async function misfit(earlier, { subject, whole }, settings) {
  if (!isReview(earlier)) return 'it is not the whole result of a review, or it is from a dry run'
  if (!subject.tree) return 'this run cannot tell which files have changed'
  const other = Object.keys(SETTINGS).find(differs(earlier, settings))
  if (other) return SETTINGS[other]
  if (earlier.subject.base !== subject.base) return 'the change now starts from another commit'
  const { commit } = earlier.subject
  if (!whole && commit !== subject.commit && !(await leadsToHead(commit))) return REWRITTEN
  return earlier.covered.complete === true ? null : 'one of its reviewers was lost'
}

/** The files that differ from the version `seen` before. A change that was taken back is a change too. */
function changedSince(earlier, files) {
  const seen = new Map(Object.entries(earlier.covered.files))
  const missed = new Map(earlier.unseen.map(({ path, why }) => [path, why]))
  const now = new Set(files.map(({ path }) => path))
  const undone = [...seen].filter(([path]) => !now.has(path)).map(([path, [before]]) => ({ path, before, after: before }))
  return [...files, ...undone]
    .map(file => ({ ...file, seen: seen.get(file.path)?.[1], wasUnseen: missed.get(file.path) }))
    .filter(file => file.seen !== file.after)
}

export const changedPaths = (earlier, { files }) => changedSince(earlier, files).map(({ path }) => path)

const LATE = `There is too much to review: reviewers get at most ${ALL_BYTES / 1e6} MB in one run.`

async function showFiles({ skipped, unread }, files) {
  const paths = files.filter(({ after }) => after).map(({ path }) => path)
  const unseen = [...unread, ...skipped.map(path => ({ path, why: 'By its name it is binary or generated.', source: false }))]
  const pieces = []
  let size = 0
  for (const some of chunk(paths, 50)) {
    const read = size > ALL_BYTES ? [] : await Promise.all(some.map(readWhole))
    for (const [index, path] of some.entries()) {
      size += read[index]?.pieces.join('').length ?? 0
      if (size > ALL_BYTES) unseen.push({ path, why: LATE, source: true })
      else if (read[index].unseen) unseen.push(read[index].unseen)
      else pieces.push(...read[index].pieces)
    }
  }
  const context = list('The files under review', paths)
  const parts = joined(pieces).map((lines, index, all) => {
    const share = all.length > 1 && `They come in ${all.length} parts, and others have the rest. Yours is part ${index + 1}.`
    return { text: paragraphs(context, share, fence('Their lines, each after its number', lines)), context }
  })
  const missed = new Set(unseen.map(({ path }) => path))
  return { parts, overview: '', shown: files.filter(({ path }) => !missed.has(path)), unseen }
}

/**
 * What is left to review after `earlier`, which fits or is null. Gives what showChange does, the paths that have
 * `changed`, and the versions of the `files` that reviewers will then have had.
 */
export async function workLeft(scope, earlier) {
  const seen = new Map(Object.entries(earlier?.covered.files ?? {}))
  const files = earlier ? changedSince(earlier, scope.files) : scope.files
  const work = await (scope.whole ? showFiles : showChange)(scope, files)
  const unseen = new Set(work.unseen.map(({ path }) => path))
  const changed = files.filter(({ path, wasUnseen }) => !(wasUnseen && unseen.has(path))).map(({ path }) => path)
  for (const { path, before, after } of work.shown) {
    if (before === after) seen.delete(path)
    else seen.set(path, [before, after])
  }
  return { ...work, changed, files: Object.fromEntries(seen) }
}
