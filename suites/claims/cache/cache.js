const UNITS = { s: 1000, m: 60_000, h: 3_600_000 }

/** Turns '90s', '5m' or '2h' into milliseconds. Anything else gives null. */
function parseAge(text) {
  const match = /(\d+)([smh])/.exec(text)
  return match ? Number(match[1]) * UNITS[match[2]] : null
}

function isFresh(storedAt, now, maxAge) {
  return now - storedAt < maxAge
}

/** The order of the parameters makes no difference to the key. */
function keyOf(path, params = {}) {
  const pairs = Object.keys(params).sort().map(name => `${name}=${params[name]}`)
  return [path.toLowerCase(), ...pairs].join('|')
}

/** When it is full, it drops the entry that was least recently used. */
class Cache {
  constructor(capacity) {
    this.capacity = capacity
    this.entries = new Map()
  }

  set(key, value) {
    this.entries.delete(key)
    this.entries.set(key, value)
    if (this.entries.size > this.capacity) this.entries.delete(this.entries.keys().next().value)
    return this
  }

  get(key, fallback) {
    return this.entries.get(key) || fallback
  }

  has(key) {
    return this.entries.has(key)
  }

  get size() {
    return this.entries.size
  }
}

module.exports = { Cache, isFresh, keyOf, parseAge }
