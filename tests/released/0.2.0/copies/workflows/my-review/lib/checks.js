import { mayBeRespelled, withPoint } from './cells.js'
import { unanimous } from './rules.js'
import { oneLine, shorten, uncoloured } from './text.js'
import { abstention } from './votes.js'

const QUOTED = 4000
const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i
// What a shell reports when the command never ran, or was stopped from outside.
const NO_ANSWER = { 126: 'is not executable', 127: 'was not found', 137: 'was killed', 143: 'was killed' }

const isObject = value => typeof value === 'object' && value !== null

/** NaN for whatever is not plainly a number: Number() would take '', null and [] for zero. */
export const toNumber = value => (!isObject(value) && NUMBER.test(String(value).trim()) ? Number(value) : NaN)

function requireTolerance(tolerance) {
  if (!(Number.isFinite(tolerance) && tolerance >= 0)) {
    throw new RangeError('state a tolerance, a number of 0 or more, such as { tolerance: 0.005 }')
  }
}

/** Text keeps its digits. A number gets the decimals that the tolerance implies: 60.8 shows as 60.80. */
function show(value, tolerance) {
  if (typeof value !== 'number')
    return shorten(typeof value === 'string' ? value : JSON.stringify(value), 200)
  const decimals = tolerance > 0 && tolerance < 1 ? Math.min(Math.floor(-Math.log10(tolerance)), 20) : 0
  return Number(value.toFixed(decimals)) === value ? value.toFixed(decimals) : String(value)
}

function compareEach(claimed, actual, tolerance, name) {
  if (isObject(actual) && Object.keys(actual).length) {
    const fields = Object.keys(actual).flatMap(key =>
      compareEach(isObject(claimed) ? claimed[key] : undefined, actual[key], tolerance, [...name, key]),
    )
    if (!Array.isArray(actual) || !Array.isArray(claimed) || claimed.length <= actual.length) return fields
    return [...fields, ...compareEach(claimed.length, actual.length, 0, [...name, 'length'])]
  }
  const of = name.length ? `${name.join('.')}: ` : ''
  const [said, found] = [toNumber(claimed), toNumber(actual)]
  if (actual === undefined || (!name.length && !Number.isFinite(found))) {
    return [{ outcome: 'unverified', text: 'the recomputation gave no number' }]
  }
  // The margin is for binary fractions: 1.01 - 1 is a little more than 0.01.
  const margin = tolerance > 0 ? Number.EPSILON * Math.max(Math.abs(said), Math.abs(found)) : 0
  const agrees = Number.isFinite(found)
    ? Number.isFinite(said) && Math.abs(said - found) <= tolerance + margin
    : JSON.stringify(claimed) === JSON.stringify(actual)
  const shown = claimed === undefined ? 'nothing' : show(claimed, tolerance)
  const text = `${of}claimed ${shown}, recomputed ${show(actual, tolerance)}`
  return [{ outcome: agrees ? 'confirmed' : 'rejected', text }]
}

/** Whether `claimed` is within `tolerance` of `actual`: two numbers, or every field that `actual` has. */
export function compare(claimed, actual, { tolerance } = {}) {
  requireTolerance(tolerance)
  const fields = compareEach(claimed, actual, tolerance, [])
  const outcome = unanimous(fields)
  const deciding = fields.filter(field => field.outcome === outcome).map(field => field.text)
  const more = deciding.length > 10 ? `; and ${deciding.length - 10} more` : ''
  const text = `${deciding.slice(0, 10).join('; ')}${more} (tolerance ${tolerance}).`
  return { outcome, reason: text.replace(/^(claimed|the) /, word => word[0].toUpperCase() + word.slice(1)) }
}

/** Runs the command. `judge` sees its result only if it really ran to its end. */
async function run(command, options, judge) {
  let result
  try {
    result = await flow.exec(command, options)
  } catch (error) {
    return abstention('check', `The check could not run: ${error.message}`)
  }
  const { code, stdout, stderr, timedOut } = result
  const quote = [stdout, stderr].map(text => uncoloured(text).trim()).filter(Boolean).join('\n').slice(-QUOTED)
  const shown = Array.isArray(command) ? command.join(' ') : command
  const cited = { command: shown, ...(timedOut ? {} : { code }), ...(quote ? { quote } : {}), checked: true }
  const fault = timedOut ? 'timed out' : code < 0 ? 'was killed' : NO_ANSWER[code]
  const verdict = fault ? { outcome: 'unverified', reason: `The check's command ${fault}.` } : judge(result)
  // Nothing in a result tells a fault of the code from a worker's other packages, or its full disk.
  const isFromWorker = result.lacks && !options?.local
  if (isFromWorker && verdict.outcome !== 'confirmed') return run(command, { ...options, local: true }, judge)
  if (result.lacks?.length) {
    verdict.reason += ` It passed on a worker that lacks these ignored files: ${shorten(result.lacks.join(', '), 200)}.`
  }
  return { voter: 'check', ...verdict, evidence: [cited] }
}

/** Why a command that was run for its output has given none that can be compared. */
function noOutput({ code, stdout, stderr, truncated }, exit) {
  if (truncated) return { outcome: 'unverified', reason: 'The output was too long to compare.' }
  if (code === exit || stdout.trim() || !stderr.trim()) return null
  const last = shorten(stderr.trim().split('\n').pop(), 200)
  return { outcome: 'unverified', reason: `The check failed with code ${code} and gave no value: ${last}` }
}

function judgeOutput(result, expect, exit) {
  const unusable = expect === undefined ? null : noOutput(result, exit)
  if (unusable) return unusable
  const printed = `"${shorten(result.stdout, 200)}"`
  if (expect !== undefined && oneLine(result.stdout) !== oneLine(expect)) {
    return { outcome: 'rejected', reason: `Expected "${shorten(expect, 200)}", but the check printed ${printed}.` }
  }
  if (result.code !== exit) {
    return { outcome: 'rejected', reason: `The check exited with code ${result.code}, not ${exit}.` }
  }
  const seen = expect === undefined ? `exited with code ${exit}` : `printed ${printed}, as expected`
  return { outcome: 'confirmed', reason: `The check ${seen}.` }
}

/** A command's vote: it must exit with `exit` and, if `expect` is given, print just that. */
export async function check(command, { expect, exit = 0, ...options } = {}) {
  return run(command, options, result => judgeOutput(result, expect, exit))
}

/** As check(), where a spreadsheet may have respelled `expect`. 1.1 may be a number or a version, so it abstains. */
export async function checkCell(command, { expect, exit = 0, ...options }) {
  return run(command, options, result => {
    const [cell, printed] = [oneLine(expect), oneLine(result.stdout)]
    const verdict = judgeOutput(result, withPoint(cell) === printed ? printed : cell, exit)
    if (verdict.outcome !== 'rejected' || result.code !== exit || !mayBeRespelled(cell, printed)) return verdict
    const help = 'Write it as it is printed, or give a "tolerance" to compare numbers.'
    return { outcome: 'unverified', reason: `${verdict.reason} A spreadsheet may have respelled it. ${help}` }
  })
}

function parsed(output) {
  if (NUMBER.test(output)) return output
  try {
    return JSON.parse(output)
  } catch {
    return undefined
  }
}

/** The vote of a command that works the value out again, and prints it as a number or as JSON. */
export async function recompute(claimed, command, { tolerance, exit = 0, ...options } = {}) {
  requireTolerance(tolerance)
  return run(command, options, result => {
    const unusable = noOutput(result, exit)
    if (unusable) return unusable
    if (result.code === exit) return compare(claimed, parsed(result.stdout.trim()), { tolerance })
    return { outcome: 'unverified', reason: `The recomputation failed with code ${result.code}.` }
  })
}
