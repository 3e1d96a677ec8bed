// structuredClone.

import { provided } from './lazy.js'
import { show } from './values.js'

const ERRORS = { EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError }

function refuse(value) {
  throw Object.assign(new Error(`${show(value)} could not be cloned`), { name: 'DataCloneError' })
}

/** A copy of a value that holds no others, if it is one. */
function cloneLeaf(value, seen) {
  if (value instanceof Date) return new Date(value.getTime())
  if (value instanceof RegExp) return new RegExp(value.source, value.flags)
  if (value instanceof ArrayBuffer) return value.slice(0)
  if (ArrayBuffer.isView(value)) {
    return new value.constructor(clone(value.buffer, seen), value.byteOffset, value.length ?? value.byteLength)
  }
  if ([Number, String, Boolean, BigInt].some((kind) => value instanceof kind)) return Object(value.valueOf())
  if ([Promise, WeakMap, WeakSet, WeakRef].some((kind) => value instanceof kind)) refuse(value)
}

function clone(value, seen) {
  if (typeof value === 'function' || typeof value === 'symbol') refuse(value)
  if (typeof value !== 'object' || value === null) return value
  if (seen.has(value)) return seen.get(value)
  const keep = (copy) => seen.set(value, copy).get(value)
  const define = (copy, key, enumerable) =>
    Object.defineProperty(copy, key, { value: clone(value[key], seen), enumerable, writable: true, configurable: true })

  const leaf = cloneLeaf(value, seen)
  if (leaf) return keep(leaf)
  let copy
  if (value instanceof Map) {
    copy = keep(new Map())
    for (const [key, item] of value) copy.set(clone(key, seen), clone(item, seen))
  } else if (value instanceof Set) {
    copy = keep(new Set())
    for (const item of value) copy.add(clone(item, seen))
  } else if (value instanceof Error) {
    copy = keep(new (ERRORS[value.name] ?? Error)())
    for (const key of ['message', 'stack', 'cause']) if (key in value) define(copy, key, false)
  } else {
    copy = keep(Array.isArray(value) ? new Array(value.length) : {})
    for (const key of Object.keys(value)) define(copy, key, true)
  }
  return copy
}

provided.structuredClone = (value) => clone(value, new Map())
