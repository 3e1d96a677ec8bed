// URL and URLSearchParams. The worker parses URLs, with the library that Node.js uses.

import { host } from './host.js'
import { provided } from './lazy.js'

const SETTABLE = ['href', 'protocol', 'username', 'password', 'host', 'hostname', 'port', 'pathname', 'search', 'hash']

const text = (value) => String(value).toWellFormed()
const parse = (url, base) => host('url', text(url), base === undefined ? null : text(base), null, null)
const percent = (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`
const encode = (part) => encodeURIComponent(part).replace(/[!'()~]/g, percent).replaceAll('%20', '+')

function decode(part) {
  // One character's bytes at a time, so that a bad one spoils no others.
  const character = /%[c-f][\da-f](?:%[89ab][\da-f]){1,3}|%[\da-f]{2}/gi
  return part.replaceAll('+', ' ').replace(character, (bytes) => {
    try {
      return decodeURIComponent(bytes)
    } catch {
      return '\ufffd'
    }
  })
}

function pairsOf(query) {
  const fields = query.replace(/^\?/, '').split('&').filter(Boolean)
  return fields.map((field) => /^([^=]*)=?(.*)$/s.exec(field).slice(1).map(decode))
}

function invalid(url) {
  return Object.assign(new TypeError(`Invalid URL: ${url}`), { code: 'ERR_INVALID_URL' })
}

/** Ties search parameters to their URL, which hears of each change. */
let follow

class URLSearchParams {
  #pairs
  #changed

  static {
    follow = (params, query, changed) => {
      params.#pairs = pairsOf(query)
      params.#changed = changed
    }
  }

  constructor(init = '') {
    if (typeof init !== 'object') this.#pairs = pairsOf(text(init))
    else this.#pairs = Array.from(init?.[Symbol.iterator] ? init : Object.entries(init ?? {}), ([...pair]) => pair.map(text))
    if (this.#pairs.some((pair) => pair.length !== 2)) throw new TypeError('each query pair must be [name, value]')
  }

  #update(pairs) {
    this.#pairs = pairs
    this.#changed?.(String(this))
  }

  #matcher(name, value) {
    return (pair) => pair[0] === text(name) && (value === undefined || pair[1] === text(value))
  }

  get size() {
    return this.#pairs.length
  }

  append(name, value) {
    this.#update([...this.#pairs, [text(name), text(value)]])
  }

  delete(name, value) {
    const matches = this.#matcher(name, value)
    this.#update(this.#pairs.filter((pair) => !matches(pair)))
  }

  get(name) {
    return this.getAll(name)[0] ?? null
  }

  getAll(name) {
    return this.#pairs.filter(this.#matcher(name)).map((pair) => pair[1])
  }

  has(name, value) {
    return this.#pairs.some(this.#matcher(name, value))
  }

  set(name, value) {
    const matches = this.#matcher(name)
    const first = this.#pairs.findIndex(matches)
    const others = this.#pairs.filter((pair) => !matches(pair))
    this.#update(others.toSpliced(first < 0 ? others.length : first, 0, [text(name), text(value)]))
  }

  sort() {
    this.#update(this.#pairs.toSorted(([a], [b]) => (a < b ? -1 : Number(a > b))))
  }

  forEach(visit, self) {
    for (const [name, value] of this) visit.call(self, value, name, this)
  }

  entries() {
    return this.#pairs.map((pair) => [...pair]).values()
  }

  keys() {
    return this.#pairs.map((pair) => pair[0]).values()
  }

  values() {
    return this.#pairs.map((pair) => pair[1]).values()
  }

  [Symbol.iterator]() {
    return this.entries()
  }

  toString() {
    return this.#pairs.map((pair) => pair.map(encode).join('=')).join('&')
  }
}

class URL {
  #parts
  #params = new URLSearchParams()

  static {
    for (const name of SETTABLE) {
      Object.defineProperty(this.prototype, name, {
        get() {
          return this.#parts[name]
        },
        set(value) {
          this.#set(name, value)
        },
      })
    }
  }

  static canParse(url, base) {
    return Boolean(parse(url, base))
  }

  static parse(url, base) {
    return URL.canParse(url, base) ? new URL(url, base) : null
  }

  constructor(url, base) {
    this.#take(parse(url, base), url)
  }

  #take(parts, given) {
    if (!parts) throw invalid(given)
    this.#parts = parts
    follow(this.#params, parts.search, (query) => this.#set('search', query))
  }

  // A part that is set to something invalid stays as it was; only a whole URL throws.
  #set(name, value) {
    this.#take(name === 'href' ? parse(value) : (host('url', this.href, null, name, text(value)) ?? this.#parts), value)
  }

  get origin() {
    return this.#parts.origin
  }

  get searchParams() {
    return this.#params
  }

  toString() {
    return this.href
  }

  toJSON() {
    return this.href
  }
}

Object.assign(provided, { URL, URLSearchParams })
