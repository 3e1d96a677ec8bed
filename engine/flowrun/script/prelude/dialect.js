// The globals that every workflow script knows.

import { asItem, drop, gather, loser } from './dropped.js'
import { cancel, here, host, rejecting, request, send, state } from './host.js'
import { kindOf, requireText, show, toData, toOptions } from './values.js'

const MAX_CHILD_DEPTH = 8
const MAX_DELAY = 2 ** 31 - 1

const ignore = () => {}

export const agent = rejecting((prompt, given) => {
  // prompts.map(agent) passes each index.
  const options = typeof given === 'number' ? undefined : given
  let payload
  try {
    payload = { prompt: requireText(prompt, 'the prompt of agent()'), options: toOptions(options, 'agent()') }
  } catch (error) {
    // The host counts it as a failed call, or a parallel() of nothing but these would look like success.
    send('agent', { misuse: String(error?.message) }, ignore, ignore)
    throw error
  }
  return request('agent', payload)
})

export const workflow = rejecting((target, args) => {
  if (state.depth >= MAX_CHILD_DEPTH) throw new RangeError(`workflows nest at most ${MAX_CHILD_DEPTH} levels deep`)
  const named = target?.scriptPath
    ? { scriptPath: requireText(target.scriptPath, 'the scriptPath of workflow()') }
    : { name: requireText(target?.name ?? target, 'the name given to workflow()') }
  return request('workflow', { ...named, args: toData(args, 'the args of workflow()') })
})

/** `work(item, index, lose)` gives each item's promise, and hands what it catches to `lose`. */
function fanOut(name, items, work) {
  if (!items.length && state.phase !== null) host('idle phase', state.phase)
  const stack = here()
  const lose = loser(name, items.length, stack)
  return gather(name, stack, Array.from(items, (item, index) => work(item, index, lose)))
}

export const parallel = rejecting((thunks, ...others) => {
  if (!Array.isArray(thunks)) throw new TypeError(`parallel() takes an array of functions, not ${kindOf(thunks)}`)
  // more.map(parallel) passes each index and the whole list.
  if (typeof others[0] !== 'number' && others.flat().some((one) => typeof one === 'function')) {
    drop('the other arguments', 'parallel() runs only its first argument. Put all the functions in that array', here())
  }
  const start = (thunk) => (typeof thunk === 'function' ? asItem(thunk) : thunk)
  return fanOut('parallel()', thunks, (thunk, index, lose) =>
    Promise.resolve(thunk)
      .then(start)
      .catch((error) => lose(index, error)),
  )
})

export const pipeline = rejecting((items, ...stages) => {
  if (!Array.isArray(items)) throw new TypeError(`pipeline() takes an array of items, not ${kindOf(items)}`)
  for (const [index, stage] of stages.entries()) {
    if (typeof stage !== 'function') {
      throw new TypeError(`stage ${index + 1} of pipeline() must be a function, not ${kindOf(stage)}`)
    }
  }
  async function advance(given, index, lose) {
    try {
      const item = await given
      let value = item
      for (let stage = 0; stage < stages.length && value !== null; stage++) {
        value = await asItem(stages[stage], value, item, index)
      }
      return value
    } catch (error) {
      return lose(index, error)
    }
  }
  return fanOut('pipeline()', items, advance)
})

export function phase(title) {
  state.phase = show(title)
  host('phase', state.phase)
}

function printer(level) {
  return (...values) => void host('print', values.map(show).join(' '), level)
}

export const log = printer('info')
const warn = printer('warning')

export const console = {
  ...Object.fromEntries(['log', 'info', 'debug', 'dir', 'table', 'trace', 'group'].map((name) => [name, log])),
  ...Object.fromEntries(['groupEnd', 'time', 'timeLog', 'timeEnd', 'count'].map((name) => [name, ignore])),
  warn,
  error: warn,
  assert: (holds, ...values) => void (holds || warn('Assertion failed', ...values)),
}

export function makeBudget(total) {
  const remaining = () => (total === null ? Infinity : Math.max(0, total - state.spent))
  return { total, spent: () => state.spent, remaining }
}

export function makeTimers(fail) {
  // A script may pass any number to clearTimeout, which must not cancel an agent that has that id.
  const timers = new Map()
  let last = 0
  function setTimeout(callback, delay, ...values) {
    if (typeof callback !== 'function') throw new TypeError(`setTimeout() takes a function, not ${kindOf(callback)}`)
    const timer = ++last
    const fire = () => {
      timers.delete(timer)
      try {
        callback(...values)
      } catch (error) {
        fail(error)
      }
    }
    const ms = Math.min(Math.max(Math.trunc(Number(delay)) || 0, 0), MAX_DELAY)
    timers.set(timer, send('timer', { ms }, fire, fail))
    return timer
  }
  function clearTimeout(timer) {
    cancel(timers.get(timer))
    timers.delete(timer)
  }
  return { setTimeout, clearTimeout }
}
