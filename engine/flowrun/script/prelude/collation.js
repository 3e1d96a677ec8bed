// String order as in English: by letters, then by accents, then with lower case first.

import { provided } from './lazy.js'

const SYMBOLS = '\t\n\v\f\r _-–—,;:!?.\'‘’"“”()[]{}@*/\\&#%`^+<=>|~$£€'
const ACCENTS = '\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304'
const SPELLED_OUT = { ß: 'ss', æ: 'ae', œ: 'oe', ø: 'o', đ: 'd', ð: 'd', ł: 'l' }
const [SYMBOL, DIGIT, LETTER] = [100, 0x200000, 0x400000]

function weightOf(character) {
  if (SYMBOLS.includes(character)) return SYMBOLS.indexOf(character)
  const group = /\p{L}/u.test(character) ? LETTER : /\p{N}/u.test(character) ? DIGIT : SYMBOL
  return group + character.codePointAt(0)
}

function keysOf(text, { numeric, ignorePunctuation, caseFirst }) {
  const [letters, accents, cases] = [[], [], []]
  function add(weight, accent, isUpper) {
    letters.push(weight)
    accents.push(accent)
    cases.push(Number(isUpper !== (caseFirst === 'upper')))
  }
  for (const piece of text.normalize('NFKD').match(numeric ? /\d+|[^]/gu : /[^]/gu) ?? []) {
    const lower = piece.toLowerCase()
    if (numeric && /\d/.test(piece)) {
      const digits = piece.replace(/^0+/, '')
      for (const weight of [digits.length, ...digits]) add(DIGIT + Number(weight), 0, false)
    } else if (/[\u0300-\u036f]/.test(piece)) {
      accents.push(ACCENTS.indexOf(piece) + 1 || piece.codePointAt(0))
    } else if (!(ignorePunctuation && /[\p{P}\s]/u.test(piece))) {
      for (const character of SPELLED_OUT[lower] ?? lower) {
        add(weightOf(character), lower in SPELLED_OUT ? 0.5 : 0, piece !== lower)
      }
    }
  }
  return { letters, accents, cases }
}

function compareKeys(left, right) {
  const at = left.findIndex((weight, index) => weight !== right[index])
  return Math.sign(at < 0 || at >= right.length ? left.length - right.length : left[at] - right[at])
}

const LEVELS = { base: ['letters'], accent: ['letters', 'accents'], case: ['letters', 'cases'] }

// A sort asks for each string's keys many times.
const CACHE_CHARACTERS = 500_000
const cache = new Map()
let cached = 0

function cachedKeys(text, options) {
  const key = `${!options.numeric}${!options.ignorePunctuation}${options.caseFirst === 'upper'}${text}`
  if (!cache.has(key)) {
    if ((cached += text.length) > CACHE_CHARACTERS) {
      cache.clear()
      cached = 0
    }
    cache.set(key, keysOf(text, options))
  }
  return cache.get(key)
}

provided.compare = (first, second, options) => {
  if (first === second) return 0
  const [left, right] = [cachedKeys(first, options), cachedKeys(second, options)]
  for (const level of LEVELS[options.sensitivity] ?? ['letters', 'accents', 'cases']) {
    const order = compareKeys(left[level], right[level])
    if (order) return order
  }
  return 0
}
