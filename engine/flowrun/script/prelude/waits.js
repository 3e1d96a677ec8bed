// Knows which requests the code that is now running has waited for.
//
// A point is a place in the script's progress: `{ id, from }`, where a request has settled, or `{ from }`, where
// several points meet. `await` and `then()` both read a promise's `constructor`, which is how waits are seen.

const { all, allSettled, resolve } = Promise
const { then } = Promise.prototype
const NativePromise = Promise
const done = Promise.resolve()
// A search that gives up only leaves a wait that another implies. Its point is `cut`, and later ones stop there.
const SEARCH = 200

const settledAt = new WeakMap()
const members = new WeakMap()
let serial = 0
let current = null
let unseen = false

const point = (from, id) => ({ serial: ++serial, from, id })

/** Leaves out the points that led to another. */
function meet(points) {
  if (points.every((one) => one === points[0])) return points[0]
  const latest = new Set(points)
  const oldest = points.reduce((least, one) => Math.min(least, one.serial), Infinity)
  const passed = new Set()
  const trail = [points.values()]
  let [steps, cut] = [SEARCH * points.length, false]
  for (; steps && trail.length && latest.size > 1; steps--) {
    const { value: one } = trail.at(-1).next()
    if (!one) trail.pop()
    else {
      if (trail.length > 1) latest.delete(one)
      if (one.cut) cut = true
      else if (one.serial > oldest && !passed.has(one)) trail.push(one.from.values())
      passed.add(one)
    }
  }
  return latest.size === 1 ? [...latest][0] : { ...point([...latest]), cut: cut || !steps }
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

/** Its reaction runs just before the waiter's own, and the second just before the jobs that the waiter queues. */
function watch(promise) {
  const before = current
  const resume = () => {
    const now = (current = meet([before, pointOf(promise, before)]))
    unwatched(() => then.call(done, () => void (current = now)))
  }
  unwatched(() => then.call(promise, resume, resume))
}

function* noting(items, list) {
  for (const item of items) {
    list.push(item)
    yield item
  }
}

const gathering = (native) =>
  function (items) {
    const list = []
    const promise = native.call(this, noting(items, list))
    members.set(promise, list)
    return promise
  }

/** `id` is the request that started this workflow. */
export function installWaits(id) {
  current = point([], -id)
  Object.assign(NativePromise, { all: gathering(all), allSettled: gathering(allSettled) })
  // This is no wait, and a reaction would hide a rejection that nothing handles.
  NativePromise.resolve = function (value) {
    return unwatched(() => resolve.call(this, value))
  }
  Object.defineProperty(NativePromise.prototype, 'constructor', {
    get() {
      if (!unseen && this !== NativePromise.prototype) watch(this)
      return NativePromise
    },
  })
}

/** The requests that were waited for. `-id` stands for all that request `id` was made after. */
export function waited() {
  const points = new Set([current])
  for (const one of points) if (one.id === undefined) for (const earlier of one.from) points.add(earlier)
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
