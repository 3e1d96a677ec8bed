export function parse(text) {
  const parts = text.replace(/^v/, '').split('.').map(Number)
  if (parts.length > 3 || parts.some(Number.isNaN)) throw new SyntaxError(`not a version: ${text}`)
  return parts
}

export function compare(one, other) {
  const [left, right] = [parse(one), parse(other)]
  for (let index = 0; index < left.length; index++) {
    if (left[index] !== right[index]) return left[index] < right[index] ? -1 : 1
  }
  return 0
}

/** Raises one part, and sets those after it to 0. */
export function bump(text, part) {
  const parts = parse(text)
  parts[['major', 'minor', 'patch'].indexOf(part)] += 1
  return parts.join('.')
}

export function inRange(text, lowest, highest) {
  return compare(text, lowest) >= 0 && compare(text, highest) < 0
}

export function latest(texts) {
  return texts.reduce((best, text) => (text > best ? text : best))
}
