// The way to the host. It stays inside the prelude's modules, which no script can import.

import { arrive, requested, unawaited, waited } from './waits.js'

const callPython = globalThis.call_python
delete globalThis.call_python
delete globalThis.dukpy

// QuickJS would hand a script's hook the prelude's functions, and let it blank the locations of calls.
Object.defineProperty(Error, 'prepareStackTrace', { value: undefined, writable: true })
Error.stackTraceLimit = 16
Object.defineProperty(Error, 'stackTraceLimit', { value: 16, writable: true })

const NativeError = Error
const waiting = new Map()
const stacks = new Map()
const fromHost = new WeakSet()

export const state = { now: 0, spent: 0, phase: null, depth: 0, maxDepth: 0, answers: 0, inItem: false, ended: false }

export function host(kind, ...values) {
  return state.ended ? undefined : callPython(kind, ...values)
}

/** Where the script is. Thousands of calls come from one place, so they share one string. */
export function here() {
  const { stack } = new NativeError()
  if (!stacks.has(stack)) stacks.set(stack, stack)
  return stacks.get(stack)
}

/** Sends a request at once and keeps nothing of its payload. Gives its id. */
export function send(kind, payload, resolve, reject) {
  const stack = here()
  const id = host('request', kind, payload, state.phase, stack, waited())
  waiting.set(id, { resolve, reject, stack, kind, answers: state.answers, from: requested(id) })
  return id
}

export function request(kind, payload) {
  const { promise, resolve, reject } = Promise.withResolvers()
  const entry = waiting.get(send(kind, payload, resolve, reject))
  unawaited.set(promise, Object.assign(entry, { promise, inItem: state.inItem }))
  return promise
}

/** The calls that have not ended. Each has its `kind`, its `stack`, and how many `answers` had come before it. */
export const unanswered = () => [...waiting.values()].filter((one) => one.promise)

/** Whether a request was rejected with this error. */
export const isFromHost = (error) => fromHost.has(error)

export function cancel(id) {
  if (waiting.delete(id)) host('cancel', id)
}

export function settle(id, { value, error, call, after }) {
  const { resolve, reject, stack, promise, from } = waiting.get(id)
  waiting.delete(id)
  state.answers++
  arrive(from, error ? id : (after ?? id), promise)
  if (promise && call) Object.defineProperty(promise, 'call', { value: call })
  if (!error) return resolve(value)
  if ('thrown' in error) return reject(error.thrown)
  const Kind = globalThis[error.name]?.prototype instanceof NativeError ? globalThis[error.name] : NativeError
  const rebuilt = Object.assign(new Kind(), error.fields)
  const parts = { name: error.name ?? 'Error', message: error.message, stack: (error.stack ?? '') + stack }
  for (const [key, part] of Object.entries(parts)) {
    Object.defineProperty(rebuilt, key, { value: part, writable: true, configurable: true, enumerable: false })
  }
  fromHost.add(rebuilt)
  reject(rebuilt)
}

/** Makes misuse a rejected promise. Unlike an async function, it keeps no argument alive. */
export function rejecting(step) {
  return (...values) => {
    try {
      return step(...values)
    } catch (error) {
      return Promise.reject(error)
    }
  }
}

/** Running out of memory ends the run: it must not pass for one lost item. */
export function haltIfOutOfMemory(error) {
  if (error instanceof InternalError && /out of memory|string too long/.test(error.message)) {
    host('halted', 'memory', error.stack ?? '')
  }
}
