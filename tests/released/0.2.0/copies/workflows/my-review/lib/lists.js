export function requireCount(name, value) {
  if (!Number.isInteger(value) || value < 1) {
    throw new RangeError(`${name} must be a whole number of at least 1, not ${value}`)
  }
}

/** The first item with each key. `key` is a function or a property's name; objects compare by content. */
export function dedupe(items, key = item => item) {
  const keyOf = typeof key === 'function' ? key : item => item[key]
  const seen = new Set()
  return items.filter(item => {
    const id = JSON.stringify(keyOf(item))
    return !seen.has(id) && seen.add(id)
  })
}

/** The fewest batches of at most `size`, as even as they can be: 10 by 8 gives 5 and 5. */
export function chunk(items, size) {
  requireCount('chunk: size', size)
  const batches = Math.ceil(items.length / size)
  const start = batch => Math.ceil((batch * items.length) / batches)
  return Array.from({ length: batches }, (_, batch) => items.slice(start(batch), start(batch + 1)))
}

const SEVERITIES = ['P0', 'P1', 'P2', 'P3']

/** A copy with the most severe first and those with no severity last. Equals keep their order. */
export function rank(items) {
  const place = ({ severity }) => (SEVERITIES.includes(severity) ? SEVERITIES.indexOf(severity) : 4)
  return [...items].sort((a, b) => place(a) - place(b))
}

const letters = index =>
  (index >= 26 ? letters(Math.floor(index / 26) - 1) : '') + String.fromCharCode(65 + (index % 26))

/** The items in random order as `{ label, item }`, labelled A, B, C. The key stays in the script. */
export function blind(items) {
  const shuffled = [...items]
  for (let last = shuffled.length - 1; last > 0; last--) {
    const other = Math.floor(Math.random() * (last + 1))
    ;[shuffled[last], shuffled[other]] = [shuffled[other], shuffled[last]]
  }
  return shuffled.map((item, index) => ({ label: letters(index), item }))
}
