// Puts a change before agents, and accounts for every file that they do not get.
import { dedupe } from '../lists.js'
import { count, fence, paragraphs } from '../text.js'
import { dataAmong } from './data.js'
import { HIDDEN, newlyIgnored } from './hiding.js'
import { blobOf, convertedAmong, hiddenAmong, modeOf } from './listing.js'
import { partsOf, shownPath } from './parts.js'
import { patchesOf } from './patches.js'

const NAMED = 300

const SUBMODULE = 'It is a submodule, whose code is in another repository.'
const IGNORED = 'It is not tracked, and the change has made git ignore it.'

export function list(title, paths) {
  const more = paths.length > NAMED ? [`and ${count(paths.length - NAMED, 'more file')}`] : []
  return paths.length && fence(title, [...paths.slice(0, NAMED).map(shownPath), ...more].join('\n'))
}

const unseenAs = ({ path, after }, why, source) => ({ path, why: after ? why : `It was deleted. ${why}`, source })

/** Gives the files that can be `shown`, each with its hunks, and the `unseen`, of which some need only be `named`. */
async function read(files) {
  const paths = files.map(({ path }) => path)
  const [hidden, converted] = await Promise.all([hiddenAmong(paths), convertedAmong(paths)])
  if (hidden.size) log(`Deny rules keep ${count(hidden.size, 'changed file')} from the agents: ${[...hidden].join(', ')}`)
  const [unseen, open, named] = [[], [], []]
  for (const file of files) {
    const why = hidden.has(file.path) ? HIDDEN : modeOf(file.after) === '160000' && SUBMODULE
    if (why) unseen.push(unseenAs(file, why, Boolean(file.after)))
    if (!why) open.push({ ...file, converted: converted.has(file.path) })
    else if (!file.after) named.push(file)
  }
  // A moved file is shown whole in its new place, where it may do what it did not do before.
  const added = new Map(open.filter(({ before }) => !before).map(({ path, after }) => [blobOf(after), path]))
  const movedTo = ({ before, after }) => (before && !after ? added.get(blobOf(before)) : undefined)
  const moved = open.filter(movedTo).map(file => ({ ...file, movedTo: movedTo(file) }))
  const others = open.filter(file => !movedTo(file))
  const patches = await patchesOf(others)
  const binaries = others.filter(({ after }, index) => after && patches[index].binary)
  const data = await dataAmong(binaries.map(file => ({ ...file, executable: modeOf(file.after) !== '100644' })))
  const shown = patches.flatMap((patch, index) => {
    const file = others[index]
    const after = file.dirty && !file.converted && file.after && patch.blob ? `${modeOf(file.after)} ${patch.blob}` : file.after
    if (!patch.why) return [{ ...file, after, hunks: patch.hunks }]
    const source = Boolean(file.after) && !data.has(file.path)
    unseen.push(unseenAs(file, patch.why, source))
    if (!source) named.push(file)
    return []
  })
  return { shown: [...shown, ...moved], named, unseen }
}

/**
 * Shows `files`, which are all of the change or those that differ from the version `seen` by an earlier review. Gives
 * the `parts`, each with the `text` for an agent, an `overview` with no diff, the files `shown`, and the `unseen`.
 */
export async function showChange(change, files = change.files) {
  const { subject } = change
  if (change.simulated) {
    const text = `The subject is ${subject.name}.`
    return { parts: [{ text, diff: '' }], overview: text, shown: [], unseen: [] }
  }
  const { shown, named, unseen } = await read(files)
  for (const one of change.unread) if (!unseenSource(unseen).includes(one.path)) unseen.push(one)
  for (const path of await newlyIgnored(change)) unseen.push({ path, why: IGNORED, source: false })
  const overview = paragraphs(
    `The subject is ${subject.name}, which is already applied in the workspace. "git diff ${subject.base}" shows it.`,
    list('Changed files', change.files.map(({ path }) => path)),
    list('Files whose content the diff leaves out', unseen.map(({ path }) => path)),
  )
  const isRest = files !== change.files
  const isNews = ({ path, wasUnseen }) => wasUnseen !== unseen.find(one => one.path === path).why
  const parts = partsOf([...shown, ...named.filter(isNews)]).map((diff, index, all) => {
    const text = paragraphs(
      overview,
      isRest && 'The change was reviewed before. The diff has only what is new since then, and that is your subject.',
      all.length > 1 && `The diff comes in ${all.length} parts, and others have the rest. Yours is part ${index + 1}.`,
      fence('The diff', diff),
    )
    return { text, diff }
  })
  return { parts, overview, shown, unseen }
}

export const unseenSource = unseen => unseen.filter(({ source }) => source).map(({ path }) => path)

/** For a summary. */
export function unseenNote(unseen) {
  const paths = unseenSource(unseen)
  const named = paths.slice(0, 5).join(', ') + (paths.length > 5 ? ` and ${paths.length - 5} more` : '')
  const whys = dedupe(unseen.filter(({ source }) => source), 'why').map(({ path, why }) => `${path}: ${why}`)
  return paths.length && [`No agent saw ${named}, so the run cannot be confirmed.`, ...whys].join(' ')
}
