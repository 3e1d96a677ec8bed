// Sets up one workflow's globals, runs it, and takes the worker's messages.

import { agent, console, log, makeBudget, makeTimers, parallel, phase, pipeline, workflow } from './dialect.js'
import { flow } from './flow.js'
import { haltIfOutOfMemory, here, host, settle, state } from './host.js'
import { installLazy } from './lazy.js'
import { installClock, installRandom } from './repeatable.js'
import { show, toData, toLooseData } from './values.js'

function end(outcome) {
  host('end', outcome)
  state.ended = true
}

function fail(error) {
  haltIfOutOfMemory(error)
  if (!(error instanceof Error)) return end({ error: { thrown: toLooseData(error) ?? null } })
  const [name, message, stack] = [error.name, error.message, error.stack].map(show)
  end({ error: { name, message, stack, fields: toLooseData({ ...error }) } })
}

async function start({ args, random, budget, depth, maxDepth, phase: inherited }) {
  Object.assign(state, { depth, maxDepth, phase: inherited })
  installLazy()
  installClock()
  installRandom(random)
  Object.assign(globalThis, { agent, parallel, pipeline, phase, log, workflow, args, console, flow })
  Object.assign(globalThis, { budget: makeBudget(budget) }, makeTimers(fail))
  try {
    const { default: body } = await import('workflow')
    end({ value: toData(await body(args), "the workflow's result") })
  } catch (error) {
    fail(error)
  }
}

const handlers = { start, settle, halt: (cause) => host('halted', cause, here()) }

globalThis.connect = () => {
  delete globalThis.connect
  return (message) => {
    Object.assign(state, message[1])
    handlers[message[0]](message[2], message[3])
  }
}
