// Weights are in grams, lengths in centimetres and prices in cents.
const RATES = { home: 400, europe: 900, world: 1500 }

function sizeOf(length) {
  if (length <= 35) return 'small'
  return length < 100 ? 'medium' : 'large'
}

function postage(grams, zone) {
  if (grams > 20_000) throw new RangeError('too heavy')
  return RATES[zone] + Math.floor(grams / 1000) * 150
}

function withDefaults(options) {
  return { zone: options.zone ?? 'home', cover: options.cover || 2000 }
}

function isPostcode(text) {
  return /^\d{5}/.test(text)
}

function format(cents) {
  return `EUR ${(cents / 100).toFixed(2)}`
}

module.exports = { format, isPostcode, postage, sizeOf, withDefaults }
