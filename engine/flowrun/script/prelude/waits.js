// Knows which requests the code that is now running has waited for.
//
// A point is a place in the script's progress: `{ id, from }`, where a request has settled, or `{ from }`, where
// several points meet. `await` and `then()` both read a promise's `constructor`, which is how waits are seen.

const { then } = Promise.prototype
const NativePromise = Promise
const done = Promise.resolve()
// A search that gives up only leaves a wait that another implies. Its point is `cut`, and later ones stop there.
const SEARCH = 200
// Thousands of requests that each wait for the same thousands, and for one of their own, would list millions.
const LISTED = 500_000

const settledAt = new WeakMap()
const members = new WeakMap()
/** The requests whose promises nothing has waited for so far. */
export const unawaited = new Map()
let serial = 0
let current = null
let unseen = false
let kind = NativePromise

const point = (from, id) => ({ serial: ++serial, from, id })

/** Leaves out the points that led to another. The one that is left `implies` the oldest, which cuts later searches short. */
function meet(points) {
  if (points.every((one) => one === points[0])) return points[0]
  const latest = new Set(points)
  const oldest = points.reduce((least, one) => (one.serial < least.serial ? one : least))
  const passed = new Set()
  const trail = [points.values()]
  let [steps, cut] = [SEARCH * points.length, false]
  for (; steps && trail.length && latest.size > 1; steps--) {
    const { value: one } = trail.at(-1).next()
    if (!one) trail.pop()
    else {
      if (trail.length > 1) latest.delete(one)
      latest.delete(one.implies)
      if (one.cut) cut = true
      else if (one.serial > oldest.serial && !passed.has(one)) trail.push(one.from.values())
      passed.add(one)
    }
  }
  if (latest.size > 1) return { ...point([...latest]), cut: cut || !steps }
  const [last] = latest
  if (!(last.implies?.serial < oldest.serial)) last.implies = oldest
  return last
}

function unwatched(act) {
  const before = unseen
  unseen = true
  try {
    return act()
  } finally {
    unseen = before
  }
}

/** Failing better knowledge, the point of the job that has just settled it. */
function pointOf(promise, before) {
  const known = members.get(promise)?.flatMap((one) => settledAt.get(one) ?? [])
  members.delete(promise)
  if (known?.length) settledAt.set(promise, meet(known))
  // With no news, it had settled unseen, and must not pass this waiter's point on to the next.
  else if (!settledAt.has(promise) && current !== before) settledAt.set(promise, current)
  return settledAt.get(promise) ?? before
}

const ignore = () => {}
const leaveUnhandled = (error) => NativePromise.reject(error)

/** What `then()` makes for `react` in place of a new promise, which nothing would read and which takes 600 bytes. */
class Unchained {
  static [Symbol.species] = Unchained
  constructor(start) {
    start(ignore, leaveUnhandled)
  }
}

function react(promise, reaction) {
  const before = kind
  kind = Unchained
  try {
    unwatched(() => then.call(promise, reaction, reaction))
  } finally {
    kind = before
  }
}

function resume(promise, before) {
  const now = (current = meet([before, pointOf(promise, before)]))
  react(done, () => void (current = now))
}

/** Its reaction runs just before the waiter's own, and the second just before the jobs that the waiter queues. */
function watch(promise) {
  unawaited.delete(promise)
  try {
    react(promise, resume.bind(null, promise, current))
  } catch {
    // It only inherits from a promise, or is a proxy of one.
  }
}

function* noting(items, list) {
  for (const item of items) {
    list.push(item)
    yield item
  }
}

function gathering(native, self, [items]) {
  const list = []
  const promise = native.call(self, noting(items, list))
  members.set(promise, list)
  return promise
}

/** `id` is the request that started this workflow. */
export function installWaits(id) {
  current = point([], -id)
  // Promise.resolve() is no wait, and a reaction would hide a rejection that nothing handles.
  const resolve = (native, self, values) => unwatched(() => native.apply(self, values))
  for (const [name, apply] of Object.entries({ all: gathering, allSettled: gathering, resolve })) {
    NativePromise[name] = new Proxy(NativePromise[name], { apply })
  }
  Object.defineProperty(NativePromise.prototype, 'constructor', {
    get() {
      if (!unseen) watch(this)
      return kind
    },
    set(value) {
      Object.defineProperty(this, 'constructor', { value, writable: true, enumerable: true, configurable: true })
    },
  })
}

/** The requests that were waited for. `-id` stands for all that request `id` was made after. */
export function waited() {
  const points = new Set([current])
  for (const one of points) {
    if (one.id !== undefined) continue
    one.listed = (one.listed ?? 0) + one.from.length
    for (const earlier of one.listed > LISTED ? one.from.slice(-1) : one.from) points.add(earlier)
  }
  return [...points].flatMap((one) => one.id ?? [])
}

/** Gives the point at which the request was made. Where many calls met, later requests refer to the first. */
export function requested(id) {
  current.id ??= -id
  return current
}

/** `ids` is the request's own id, or what a child workflow had waited for when it ended. */
export function arrive(from, ids, promise) {
  current = point([from], ids)
  if (promise) settledAt.set(promise, current)
}
