// The claims in a Markdown or plain text file: its list items, or, if it has none, its lines.
import { fieldNamed, refuseSlip, refuseUnknown } from './claim-fields.js'
import { shorten } from './text.js'

const MARKER = /^(?:(?:[-*+–—]|\(?\d{1,4}[.)]|\(?[a-z]\))(?:\s+|$)|[•◦▪‣·●]\s*)/
const CHECKBOX = /^(?:\[[ xX✓]?\](?:\s+|$)|[☐☑☒✓✔✅]\s*)/u
const FIELD = /^[*_]{0,2}([a-z][a-z _-]{0,20}?)[*_]{0,2}\s*:(?:[*_]{2}(?=\s|$))?\s*(.*)$/i
const HEADING = /^#{1,6}(\s|$|[a-z])|^\*\*(?!check:|expect:)[^*]*[^*.]\*\*$/i
const ONE_VALUE = /^[^:]*:\**\s+(\S+|`.*`)$/
const RULE = /^([-*_=])(\s*\1){2,}$/

const blankOut = text => text.replace(/[^\n]/g, '')
const withoutTicks = text => text.match(/^(`+)([^`](?:.*[^`])?)\1$/)?.[2].trim() ?? text

/** The file as `{ number, indent, text }`, with a fenced block as one entry that has `code`. */
function linesOf(source, name) {
  const raw = source
    .replace(/\r\n?/g, '\n')
    .replace(/^---\n(?:[\w-]+:.*\n(?:[ \t].*\n)*)+---$/m, (found, at) => (at === 0 ? blankOut(found) : found))
    .replace(/^[ \t]*<!--[^]*?-->/gm, blankOut)
    .split('\n')
  const lines = []
  for (let at = 0; at < raw.length; at++) {
    const [, space, text] = raw[at]
      .replace(/^(\s*> ?)+|\u200b/g, '')
      .trimEnd()
      .match(/^(\s*)([^]*)$/)
    const line = { number: at + 1, indent: space.replace(/\t/g, '    ').length, text }
    const bar = text.match(/^(`{3,}|~{3,})[^`]*$/)?.[1]
    if (bar) {
      const end = raw.findIndex((other, index) => index > at && other.trim().startsWith(bar))
      if (end < 0) throw new Error(`${name}:${line.number}: this code block is never closed.`)
      const margin = new RegExp(`^\\s{0,${space.length}}`)
      line.code = raw
        .slice(at + 1, end)
        .map(inner => inner.replace(margin, ''))
        .join('\n')
      at = end
    }
    lines.push(line)
  }
  return lines
}

function classify(line, index, lines) {
  const { text } = line
  if (line.code !== undefined) return { ...line, kind: 'code' }
  if (!text) return { ...line, kind: 'blank' }
  if (HEADING.test(text) || RULE.test(text)) return { ...line, kind: 'heading' }
  if (text.startsWith('|')) return { ...line, kind: 'row' }
  const bare = text.replace(MARKER, '').replace(CHECKBOX, '')
  if (bare !== text) return { ...line, kind: 'item', text: bare }
  const underlined = !lines[index - 1]?.text && /^(={3,}|-{3,})$/.test(lines[index + 1]?.text ?? '')
  return { ...line, kind: underlined && !line.indent ? 'heading' : 'prose' }
}

/** The claims of a table that has a Claim column, and perhaps columns for the other fields. */
function tableClaims(rows, name) {
  const cells = ({ text }) =>
    text
      .replace(/^\||(?<!\\)\|$/g, '')
      .split(/(?<!\\)\|/)
      .map(cell => cell.trim().replace(/\\\|/g, '|'))
  const headers = cells(rows[0])
  const fields = headers.map(fieldNamed)
  if (!fields.includes('claim')) {
    log(`${name}:${rows[0].number} is left out: the table has no Claim column.`)
    return []
  }
  for (const header of headers) refuseSlip(header, `${name}:${rows[0].number}`)
  const filled = rows.slice(1).filter(row => /[^\s|:-]/.test(row.text))
  return filled.map(row => {
    const entries = cells(row).map((cell, column) => [fields[column], withoutTicks(cell)])
    const claim = Object.fromEntries(entries.filter(([field, cell]) => field && cell))
    // A pipe that is not escaped cuts a command short, and shifts the cells after it.
    if (entries.slice(headers.length).some(([, cell]) => cell)) {
      throw new Error(`${name}:${row.number}: this row has too many cells. Write a | in a cell as \\|.`)
    }
    for (const [column, [, cell]] of entries.entries()) {
      if (cell) refuseUnknown(headers[column], claim, `${name}:${row.number}`)
    }
    return { ...claim, line: row.number }
  })
}

/** Takes a line such as `check: make test` into `claim`, and gives the field's name. */
function takeField(claim, line, name) {
  const [, key, value] = line.text.match(FIELD) ?? []
  if (!key || (line.kind === 'item' && line.indent <= (claim?.indent ?? Infinity))) return undefined
  const field = fieldNamed(key)
  const where = `${name}:${line.number}`
  if (claim && value) refuseSlip(key, where)
  // Under a check, an item that is a name and one word is likelier its result than a claim.
  if (claim && line.kind === 'item' && ONE_VALUE.test(line.text)) refuseUnknown(key, claim, where)
  if (!field || field === 'claim') return undefined
  if (!claim) throw new Error(`${where}: "${key}" must come under the claim that it belongs to.`)
  if (field in claim) throw new Error(`${where}: a claim has one "${field}". Write a claim for each.`)
  claim[field] = withoutTicks(value)
  return field
}

/** In a file with no list: a lead-in, one word, or a first line set apart that alone has no full stop. */
function isTitle(line, lines) {
  if (line.text.endsWith(':') || /^\w+$/.test(line.text)) return true
  const start = lines.findIndex(other => other.kind !== 'blank')
  if (line !== lines[start] || lines[start + 1]?.kind !== 'blank') return false
  const rest = lines.slice(start + 1).filter(other => other.kind === 'prose' && !other.indent)
  const isSentence = ({ text }) => /[.!?]$/.test(text)
  return rest.length > 0 && !isSentence(line) && rest.every(isSentence)
}

export function markdownClaims(source, name) {
  const lines = linesOf(source, name).map(classify)
  const isField = line => (fieldNamed(line.text.match(FIELD)?.[1] ?? '') ?? 'claim') !== 'claim'
  const listed = lines.some(line => line.kind === 'row' || (line.kind === 'item' && !isField(line)))
  const claims = []
  let open = null
  let lastField
  for (const [index, line] of lines.entries()) {
    const before = lines[index - 1]
    if (line.kind === 'blank') continue
    if (line.kind === 'heading' || line.kind === 'row') {
      if (line.kind === 'row' && before?.kind !== 'row') {
        const end = lines.findIndex((other, at) => at > index && other.kind !== 'row')
        claims.push(...tableClaims(lines.slice(index, end < 0 ? undefined : end), name))
      }
      open = null
      continue
    }
    if (line.kind === 'code') {
      if (open && lastField && open[lastField] === '') open[lastField] = line.code
      else if (open && !lastField && line.indent > open.indent) open.claim += ` ${line.code}`
      else log(`${name}:${line.number} is left out: a code block is a check only after a "check:" line.`)
      continue
    }
    const field = takeField(open, line, name)
    const continues = open && (line.indent > open.indent || (listed && before.kind !== 'blank'))
    if (field) {
      lastField = field
    } else if (line.kind === 'prose' && continues) {
      if (lastField) {
        const help = 'Put a value of several lines in a code block, and other text before the check.'
        throw new Error(`${name}:${line.number}: this line follows "${lastField}" but is no field. ${help}`)
      }
      open.claim += ` ${line.text}`
    } else if (line.kind === 'item' || !(listed || isTitle(line, lines))) {
      open = { claim: line.text, line: line.number, indent: line.indent }
      lastField = undefined
      claims.push(open)
    } else {
      log(`${name}:${line.number} is not taken for a claim: ${shorten(line.text, 60)}`)
      open = null
    }
  }
  const empty = claims.find(claim => claim.check === '')
  if (empty) throw new Error(`${name}:${empty.line}: this claim's "check" has no command.`)
  return withLeadIns(claims).filter(claim => claim.claim !== '' || claim.check)
}

/** An item that ends in a colon and has items under it is no claim, but the start of each of them. */
function withLeadIns(items) {
  let leadIns = []
  return items.flatMap(({ indent, ...item }, index) => {
    leadIns = leadIns.filter(leadIn => leadIn.indent < indent)
    if (item.claim?.endsWith(':') && !item.check && items[index + 1]?.indent > indent) {
      leadIns.push({ indent, text: item.claim })
      return []
    }
    return { ...item, claim: item.claim && [...leadIns.map(leadIn => leadIn.text), item.claim].join(' ') }
  })
}
