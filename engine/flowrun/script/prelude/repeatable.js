// A clock and random numbers that a replay can repeat.

import { state } from './host.js'

export function installClock() {
  const NativeDate = Date
  NativeDate.now = () => state.now
  globalThis.Date = NativeDate.prototype.constructor = new Proxy(NativeDate, {
    apply: () => new NativeDate(state.now).toString(),
    construct: (target, values, kind) => Reflect.construct(target, values.length ? values : [state.now], kind),
  })
  delete globalThis.performance
}

/** sfc32, from four 32-bit words. */
export function installRandom([a, b, c, counter]) {
  function next() {
    const word = (a + b + counter) | 0
    counter = (counter + 1) | 0
    a = b ^ (b >>> 9)
    b = (c + (c << 3)) | 0
    c = (((c << 21) | (c >>> 11)) + word) | 0
    return word >>> 0
  }
  Math.random = () => ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / 2 ** 53
}
