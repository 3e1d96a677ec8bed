// Two reviewers seldom word one fault alike, but they point at the same code.
import { sameFile } from './files.js'
import { dedupe, rank } from './lists.js'

const DRIFT = 3

const bare = code => code.replace(/\s/g, '')

const isSameCode = (one, other) =>
  sameFile(one.path, other.path) &&
  (one.line === other.line || (bare(one.code) === bare(other.code) && Math.abs(one.line - other.line) <= DRIFT))

/** One finding for each piece of code: the most severe report, with the others in `also`. */
export function mergeByCode(reports) {
  const groups = []
  for (const report of reports) {
    const group = groups.find(([first]) => isSameCode(first, report))
    if (group) group.push(report)
    else groups.push([report])
  }
  return groups.map(group => {
    const [first, ...others] = dedupe(rank(group), ({ title }) => title.toLowerCase())
    return others.length ? { ...first, also: others.map(({ title, description }) => ({ title, description })) } : first
  })
}
