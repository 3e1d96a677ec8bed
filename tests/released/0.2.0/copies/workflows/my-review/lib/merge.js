// Two reviewers seldom word one fault alike, but they point at the same code.
import { sameFile } from './files.js'
import { dedupe, rank } from './lists.js'
import { bare } from './text.js'

const DRIFT = 3

const isSameCode = (one, other) =>
  sameFile(one.path, other.path) &&
  (one.line === other.line || (bare(one.code) === bare(other.code) && Math.abs(one.line - other.line) <= DRIFT))

/** The first report, with what the others say in `also`. */
export function asOne(reports) {
  const all = reports.flatMap(report => [report, ...(report.also ?? [])])
  const [first, ...others] = dedupe(all, ({ title }) => title.toLowerCase())
  return others.length ? { ...first, also: others.map(({ title, description }) => ({ title, description })) } : first
}

/** One finding for each piece of code: the most severe report, with the others in `also`. */
export function mergeByCode(reports) {
  const groups = []
  for (const report of reports) {
    const group = groups.find(([first]) => isSameCode(first, report))
    if (group) group.push(report)
    else groups.push([report])
  }
  return groups.map(group => asOne(rank(group)))
}
