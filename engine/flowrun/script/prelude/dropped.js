// Tells the host of work that the script loses without failing.

import { haltIfOutOfMemory, host, isFromHost, state, unanswered } from './host.js'
import { show } from './values.js'
import { unawaited } from './waits.js'

// What JavaScript itself throws. A script that gives an item up on purpose throws a plain Error or its own.
const BUGS = [TypeError, ReferenceError, SyntaxError, RangeError, URIError, InternalError]
const isBug = (error) => BUGS.some((Kind) => error instanceof Kind)
const stackOf = (error) => (error instanceof Error ? String(error.stack) : '')

const NEVER_AWAITED = 'the script never waited for it. Is an await missing?'

const unhandled = new Map()
const gathering = new Set()

export function drop(what, cause, stack, { fault = true } = {}) {
  host('dropped', what, cause, stack, fault)
}

/** Gives the function that turns a throw into null, for one parallel() or pipeline() of `size` items. */
export function loser(name, size, stack) {
  let givenUp = 0
  return (index, error) => {
    haltIfOutOfMemory(error)
    const [what, cause, place] = [`${name} item ${index}`, show(error), stackOf(error) + stack]
    host('lost', what, cause, place)
    if (isBug(error)) drop(what, cause, place)
    // A call's own error is on record as a failed call. To give up every one of several items is no choice.
    else if (!isFromHost(error)) drop(what, cause, place, { fault: ++givenUp === size && size > 1 })
    return null
  }
}

/** Calls an item's function. A call that it makes and then forgets was meant to be the item's value. */
export function asItem(work, ...values) {
  state.inItem = true
  try {
    return work(...values)
  } finally {
    state.inItem = false
  }
}

/** Promise.all(), for a parallel() or pipeline() that the script may forget to wait for. */
export function gather(kind, stack, items) {
  const [all, entry] = [Promise.all(items), { kind, stack, answers: state.answers }]
  gathering.add(entry)
  all.then(() => gathering.delete(entry))
  return all
}

/** QuickJS calls this when a promise with no handler rejects, and again if it then gets one. */
export function trackRejection(promise, error, handled) {
  if (handled) unhandled.delete(promise)
  else unhandled.set(promise, error)
}

/** What a script that has just returned leaves behind. */
export function dropLeftovers() {
  for (const error of unhandled.values()) {
    if (isBug(error) || !isFromHost(error)) drop('an unhandled rejection', show(error), stackOf(error))
  }
  const forgotten = [...gathering].filter((one) => one.answers === state.answers)
  const unfinished = new Set([...unanswered(), ...forgotten])
  for (const { kind, stack, answers, promise, inItem } of unfinished) {
    // It may have waited for this one until another came first, as in a race.
    const fault = answers === state.answers || Boolean(inItem && unawaited.has(promise))
    drop(`an unfinished ${kind}`, fault ? NEVER_AWAITED : 'the script returned before it ended', stack, { fault })
  }
  // Outside an item, a script may start an agent in case it needs the answer.
  for (const one of unawaited.values()) {
    const isAnswer = ['agent', 'workflow'].includes(one.kind) && !unfinished.has(one)
    if (isAnswer) drop(`the result of one ${one.kind}()`, NEVER_AWAITED, one.stack, { fault: one.inItem })
  }
}
