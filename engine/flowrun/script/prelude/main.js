// Sets up one workflow's globals, runs it, and takes the worker's messages.

import { agent, console, log, makeBudget, makeTimers, parallel, phase, pipeline, workflow } from './dialect.js'
import { drop, dropLeftovers, trackRejection } from './dropped.js'
import { flow } from './flow.js'
import { haltIfOutOfMemory, here, host, settle, state } from './host.js'
import { installLazy } from './lazy.js'
import { installClock, installRandom } from './repeatable.js'
import { show, toData, toLooseData } from './values.js'
import { installWaits, waited } from './waits.js'

function end(outcome) {
  host('end', { ...outcome, after: waited() })
  state.ended = true
}

function fail(error) {
  haltIfOutOfMemory(error)
  if (!(error instanceof Error)) return end({ error: { thrown: toLooseData(error) ?? null } })
  const [name, message, stack] = [error.name, error.message, error.stack].map(show)
  end({ error: { name, message, stack, fields: toLooseData({ ...error }) } })
}

function finish(result) {
  let uncalled = 0
  const value = toData(result, "the workflow's result", () => uncalled++)
  // Promise.all() takes the functions that were meant for parallel(), and calls none.
  if (uncalled) drop('the result', 'a list in it holds functions that nothing called. Is a parallel() missing?', '')
  dropLeftovers()
  end({ value })
}

async function start({ id, args, random, budget, depth, maxDepth, phase: inherited }) {
  Object.assign(state, { depth, maxDepth, phase: inherited })
  installWaits(id)
  installLazy()
  installClock()
  installRandom(random)
  Object.assign(globalThis, { agent, parallel, pipeline, phase, log, workflow, args, console, flow })
  Object.assign(globalThis, { budget: makeBudget(budget) }, makeTimers(fail))
  try {
    const { default: body } = await import('workflow')
    finish(await body(args))
  } catch (error) {
    fail(error)
  }
}

const handlers = { start, settle, halt: (cause) => host('halted', cause, here()) }

globalThis.connectTracker = () => {
  delete globalThis.connectTracker
  return trackRejection
}

globalThis.connect = () => {
  delete globalThis.connect
  return (message) => {
    Object.assign(state, message[1])
    handlers[message[0]](message[2], message[3])
  }
}
