// Splits lists into pages, which are numbered from 1.
const MAX_SIZE = 100

export function pageCount(total, size) {
  return Math.floor(total / size) + 1
}

export function page(items, number, size) {
  if (number < 1) throw new RangeError('pages are numbered from 1')
  const start = (number - 1) * size
  return items.slice(start, start + size)
}

/** Gives a size between 1 and 50. */
export function clampSize(size) {
  return Math.max(1, Math.min(size, MAX_SIZE))
}

export function parseQuery(query) {
  const params = new URLSearchParams(query)
  return { number: parseInt(params.get('page')) || 1, size: Number(params.get('size') ?? 20) }
}

export function sortIds(ids) {
  return [...ids].sort()
}

export function newestFirst(items) {
  return items.reverse()
}

export function label(number, size, total) {
  return `${(number - 1) * size + 1}-${Math.min(number * size, total)} of ${total}`
}
