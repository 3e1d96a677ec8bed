// A script's values as JSON for the host, and as text for people.

import { state } from './host.js'

const { stringify } = JSON

/** `value` as plain JSON. Where that cannot be, `unfit(problem, path)` gives a stand-in or throws. */
function convert(value, unfit, holders, path, onListedFunction) {
  if (typeof value === 'function' && typeof path.at(-1) === 'number') onListedFunction?.()
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value)
  if (typeof value === 'function' || typeof value === 'symbol') return undefined
  if (typeof value !== 'object' || value === null) return value
  if (holders.includes(value)) return unfit('a circular reference', path)
  if (holders.length >= state.maxDepth) return unfit(`a value nested more than ${state.maxDepth} levels deep`, [])
  const plain = typeof value.toJSON === 'function' ? value.toJSON() : value
  if (typeof plain !== 'object' || plain === null) return convert(plain, unfit, holders, path)
  if (plain instanceof Promise) return unfit('a promise that was not awaited', path)
  if (plain instanceof RegExp) return String(plain)
  if (plain instanceof Number || plain instanceof String || plain instanceof Boolean) return plain.valueOf()

  const listed = Array.isArray(plain) || plain instanceof Set || ArrayBuffer.isView(plain)
  const copy = listed ? [] : { __proto__: null }
  holders.push(value)
  for (const [key, item] of listed ? Array.from(plain).entries() : entriesOf(plain)) {
    path.push(key)
    copy[key] = convert(item, unfit, holders, path, onListedFunction)
    path.pop()
  }
  holders.pop()
  return copy
}

function entriesOf(value) {
  if (value instanceof Map) return Array.from(value, ([key, item]) => [show(key), item])
  const own = Object.entries(value)
  return value instanceof Error ? [['name', value.name], ['message', value.message], ...own] : own
}

/** Throws if `value`, which a message would call `what`, cannot be JSON. */
export function toData(value, what, onListedFunction) {
  const refuse = (problem, path) => {
    const at = path.map((key) => (typeof key === 'number' ? `[${key}]` : `.${key}`)).join('')
    throw new TypeError(`${what} cannot be saved as JSON: it holds ${problem}${at && ` at ${at}`}`)
  }
  return convert(value, refuse, [], [], onListedFunction)
}

export const toLooseData = (value) => convert(value, (problem) => `[${problem}]`, [], [])

export function show(value) {
  try {
    if (typeof value === 'function') return `[function ${value.name || 'anonymous'}]`
    if (typeof value !== 'object' || value instanceof Error) return String(value)
    const data = toLooseData(value)
    return typeof data === 'string' ? data : String(stringify(data))
  } catch {
    return '[a value that cannot be shown]'
  }
}

export function kindOf(value) {
  if (value === null || value === undefined) return String(value)
  if (value instanceof Promise) return 'a promise (is an await missing?)'
  if (Array.isArray(value)) return 'an array'
  return typeof value === 'object' ? 'an object' : `a ${typeof value}`
}

export function requireText(value, what) {
  if (typeof value !== 'string') throw new TypeError(`${what} must be a string, not ${kindOf(value)}`)
  if (!/\S/.test(value)) throw new TypeError(`${what} is empty`)
  return value
}

export function toOptions(options, caller) {
  const given = { __proto__: null }
  if (options === null || options === undefined) return given
  if (kindOf(options) !== 'an object') {
    throw new TypeError(`the options of ${caller} must be an object, not ${kindOf(options)}`)
  }
  for (const [name, value] of Object.entries(options)) {
    if (value === null || value === undefined) continue
    if (name === 'worktree' && typeof value.id === 'string') given[name] = value.id
    // JSON would drop a function, and with it a policy that the author meant to set.
    else if (typeof value === 'function') given[name] = { function: value.name }
    else given[name] = toData(value, `option ${name} of ${caller}`)
  }
  return given
}
