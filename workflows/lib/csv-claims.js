// The claims in a CSV or TSV file, as a spreadsheet saves it or a person types it.
import { withPoint } from './cells.js'
import { fieldNamed, refuseSlip, refuseUnknown } from './claim-fields.js'

const SEPARATORS = ['\t', ',', ';', '|']
const NAMED_AS_TABLE = /\.(csv|tsv)$/i
// Past a list, a Markdown table or a code block, a file is Markdown, and a header in it is only an example.
const MARKDOWN = /^\s*([-*+•]\s|\d+[.)]\s|\||```|~~~)/
const HEADER_WITHIN = 20

const isFilled = cell => /[^\s-]/.test(cell)
const isProse = cell => /\w{3}[.!]$|(\S+\s+){3}/.test(cell)

/** The cells of `line` if they name a Claim column. */
function headerIn(line, separator) {
  let names
  try {
    names = flow.csv(line, separator)[0]?.cells.map(cell => cell.trim()) ?? []
  } catch {
    return null
  }
  const fields = names.map(fieldNamed).filter(Boolean)
  const isHeader = fields.includes('claim') && (new Set(fields).size > 1 || names.some(name => /^claim$/i.test(name)))
  return isHeader ? names : null
}

/** The header, which title rows may stand above, and the separator that it shows. */
function findHeader(lines, name) {
  const declared = lines[0].match(/^"?sep=([^" ])/i)?.[1]
  const named = NAMED_AS_TABLE.test(name)
  for (const [index, line] of lines.slice(0, HEADER_WITHIN).entries()) {
    if (!named && MARKDOWN.test(line)) break
    const [widest] = (declared ? [declared] : SEPARATORS)
      .map(separator => ({ index, separator, names: headerIn(line, separator) ?? [] }))
      .sort((a, b) => b.names.length - a.names.length)
    if (widest.names.length > 1 && (named || !widest.names.some(isProse))) return widest
    // With one column there is no separator, so a comma belongs to its claim.
    if (widest.names.length === 1 && named) return { ...widest, separator: '\x1f' }
  }
  return null
}

/** The field of each column. `claim` outranks its other names, such as `title`, which is then a remark. */
function fieldsOf(names, where) {
  const exact = names.some(name => /^claim$/i.test(name))
  const fields = names.map(name => {
    refuseSlip(name, where)
    const field = fieldNamed(name)
    return field === 'claim' && exact && !/^claim$/i.test(name) ? 'remark' : field
  })
  const twice = fields.find((field, column) => field && field !== 'remark' && fields.indexOf(field) < column)
  if (twice) throw new Error(`${where}: two columns hold "${twice}". Rename or remove one.`)
  return fields
}

function rowsBelow({ index, separator }, lines, name) {
  // Blank lines stand in for the header and all above it, so that each row keeps its line.
  const text = '\n'.repeat(index + 1) + lines.slice(index + 1).join('\n')
  try {
    return flow.csv(text, separator).filter(row => row.cells.some(isFilled))
  } catch (error) {
    const help = 'Put quotes around the whole cell, and double each quote in it.'
    throw new Error(`${name}:${error.line}: the quotes of this row do not pair up. ${help}`)
  }
}

/** Null if `source` is no table. */
export function csvClaims(source, name) {
  const lines = source.split(/\r\n?|\n/)
  const header = findHeader(lines, name)
  if (!header) {
    if (!NAMED_AS_TABLE.test(name) || !/[\t;"]|,\S/.test(source)) return null
    throw new Error(`${name} has no header with a "claim" column. Begin it with: claim,check,expect`)
  }
  const { names, separator } = header
  const fields = fieldsOf(names, `${name}:${header.index + 1}`)
  const repeatsHeader = ({ cells }) => names.every((one, column) => one === (cells[column] ?? '').trim())
  const rows = rowsBelow(header, lines, name).filter(row => !repeatsHeader(row))
  const narrowest = rows.reduce((least, row) => Math.min(least, row.cells.length), Infinity)
  const named = names.findLastIndex(Boolean) + 1
  return rows.map(({ line, cells: given }) => {
    const [where, cells] = [`${name}:${line}`, given.map(cell => cell.trim())]
    // A separator that is not quoted cuts a claim, a command or a number short, and shifts the cells after it.
    if (cells.length > Math.max(names.length, narrowest) || cells.slice(named).some(Boolean)) {
      const shown = separator === '\t' ? 'tab' : `"${separator}"`
      throw new Error(`${where}: this row has more cells than the header. Put quotes around a cell that has a ${shown}.`)
    }
    const filled = [...cells.entries()].filter(([, cell]) => cell)
    const known = filled.filter(([column]) => fields[column] && fields[column] !== 'remark')
    const claim = Object.fromEntries(known.map(([column, cell]) => [fields[column], cell]))
    for (const [column] of filled) refuseUnknown(names[column], claim, where)
    if (!claim.claim) throw new Error(`${where}: this row has nothing in its "claim" column.`)
    if (claim.tolerance) {
      for (const field of ['tolerance', 'expect']) claim[field] &&= withPoint(claim[field])
    }
    return { ...claim, line, inCells: true }
  })
}
