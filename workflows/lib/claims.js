// Claims as people write them. Each becomes { claim, check?, expect?, exit?, tolerance?, path?, line? },
// and has `inCells` if it comes from a CSV file.
import { toNumber } from './checks.js'
import { fieldNamed, refuseSlip, refuseUnknown } from './claim-fields.js'
import { csvClaims } from './csv-claims.js'
import { textOrFile } from './files.js'
import { dedupe } from './lists.js'
import { markdownClaims } from './markdown-claims.js'
import { oneLine, shorten } from './text.js'

const LOOKS_LIKE_JSON = /^(\[\s*[{"][^]*\]|\{\s*"[^]*\}|\[\s*\])$/
const STRING_OR_COMMENT = /("(?:[^"\\\n]|\\.)*")|\/\/.*|\/\*[^]*?\*\//g
const STRING_OR_LAST_COMMA = /("(?:[^"\\\n]|\\.)*")|,(?=\s*[\]}])/g

const isBlank = value => value === undefined || value === null || (typeof value === 'string' && !value.trim())

/** A claim whose fields make sense together. A slip in a check must not turn it into a weaker one. */
function validated({ claim, check, expect, exit, tolerance, ...rest }, where) {
  const fail = problem => {
    throw new Error(`${where}: ${problem}`)
  }
  if (typeof claim !== 'string' || !claim.trim()) fail('a claim needs its text, as in { "claim": "..." }.')
  const valid = { ...rest, claim: oneLine(claim) }
  if (isBlank(check)) {
    if ([expect, exit, tolerance].every(isBlank)) return valid
    fail('this claim expects a result but has no "check" with the command to run.')
  }
  const words = [check].flat()
  if (!words.length || words.some(word => typeof word !== 'string')) {
    fail('"check" must be a command: a string, or a list of its arguments.')
  }
  valid.check = check
  if (!isBlank(exit)) {
    valid.exit = toNumber(exit)
    if (!Number.isInteger(valid.exit)) fail(`"exit" must be a whole number, not "${exit}".`)
  }
  if (typeof expect === 'object' && expect !== null) fail('"expect" must be a text or a number.')
  if (expect !== undefined && expect !== null) valid.expect = String(expect)
  if (!isBlank(tolerance) || typeof expect === 'number') {
    valid.tolerance = isBlank(tolerance) ? 0 : toNumber(tolerance)
    if (!(valid.tolerance >= 0)) fail(`"tolerance" must be a number such as 0.005, not "${tolerance}".`)
    if (Number.isNaN(toNumber(expect))) fail('with a "tolerance", "expect" must be a number such as 64.80.')
  }
  return valid
}

function objectClaim(entry, where) {
  if (typeof entry === 'string') return validated({ claim: entry }, where)
  const fields = {}
  for (const [key, value] of Object.entries(entry)) {
    refuseSlip(key, where)
    const field = fieldNamed(key)
    if (field && (!(field in fields) || key === field)) fields[field] = value
  }
  for (const [key, value] of Object.entries(entry)) if (!isBlank(value)) refuseUnknown(key, fields, where)
  return validated(fields, where)
}

function parseJson(source, name) {
  const text = source.replace(STRING_OR_COMMENT, '$1').replace(STRING_OR_LAST_COMMA, '$1')
  try {
    return JSON.parse(text)
  } catch (error) {
    try {
      return text
        .split('\n')
        .filter(line => line.trim())
        .map(line => JSON.parse(line))
    } catch {
      throw new Error(`${name} is not valid JSON: ${error.message}`)
    }
  }
}

function jsonClaims(text, name) {
  const value = parseJson(text, name)
  const key = Object.keys(value ?? {}).find(key => key.trim().toLowerCase() === 'claims')
  const entries = [key ? value[key] : value].flat()
  return entries.flatMap((entry, index) =>
    isBlank(entry) ? [] : objectClaim(entry, `${name}, claim ${index + 1}`),
  )
}

/** Without what a terminal or a chat adds to text that is copied from it. */
const unwrapped = text =>
  text
    .replace(/\u001b\[[\d;]*m/g, '')
    .replace(/^(\s*)(`{3,})(?:json|markdown|md|text|csv|tsv)?(\n[^]*\n)\2\s*$/i, '$1$3')

async function claimsIn(argument, index) {
  if (typeof argument !== 'string') return [objectClaim(argument, `claim ${index + 1}`)]
  // What is piped in has a line's end, even if it is one line or one word.
  const { text: given, path } = argument.includes('\n') ? { text: argument } : await textOrFile(argument, 'claims file')
  const [text, name] = [unwrapped(given), path ?? 'the claims']
  if (!text.trim()) return []
  const isJson = /\.jsonl?$/i.test(name) || LOOKS_LIKE_JSON.test(text.trim())
  if (!path && !isJson && !text.includes('\n')) return [{ claim: oneLine(text) }]
  const claims = isJson
    ? jsonClaims(text, name)
    : (csvClaims(text, name) ?? markdownClaims(text, name)).map(claim => validated(claim, `${name}:${claim.line}`))
  return claims.map(({ line, ...claim }) => (path ? { ...claim, path, line } : claim))
}

/** The claims in a list of arguments, each a claim or a file of them. */
export async function readClaims(given, { allowEmpty }) {
  const lists = await Promise.all(given.map(claimsIn))
  const claims = lists.flat()
  // With no claim at all the run is unverified. With some, going on would pass for a look at them all.
  const empty = lists.findIndex(list => !list.length)
  if (claims.length && empty >= 0 && !allowEmpty) {
    throw new Error(`"${shorten(given[empty], 80)}" holds no claims. Leave it out, or add -a allowEmpty=true.`)
  }
  return dedupe(claims, one => [one.claim, one.check, one.expect, one.exit, one.tolerance])
}
