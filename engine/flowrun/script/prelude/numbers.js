// Numbers as in American English.

import { provided } from './lazy.js'

const CURRENCIES = { USD: '$', EUR: '€', GBP: '£', JPY: '¥', KRW: '₩', INR: '₹', CAD: 'CA$', AUD: 'A$', BRL: 'R$' }
const WHOLE_CURRENCIES = ['JPY', 'KRW']
const SHORT_SCALES = ['', 'K', 'M', 'B', 'T']

/** The shortest digits that stand for `value`, and how many of them come before the point. */
function decimalOf(value) {
  if (typeof value === 'bigint') return { digits: String(value), point: String(value).length }
  const [mantissa, exponent] = value.toExponential().split('e')
  return { digits: mantissa.replace('.', ''), point: Number(exponent) + 1 }
}

/** Rounds in decimal, half away from zero. toFixed would give 1.00 for 1.005. */
function rounded({ digits, point }, places) {
  const kept = point + places
  let units = kept > 0 ? BigInt(digits.padEnd(kept, '0').slice(0, kept)) : 0n
  if (digits[kept] >= '5') units += 1n
  if (places <= 0) return [String(units * 10n ** BigInt(-places)), '']
  const text = String(units).padStart(places + 1, '0')
  return [text.slice(0, -places), text.slice(-places)]
}

function placesFor(decimal, options, currency) {
  const { minimumFractionDigits: least, maximumFractionDigits: most } = options
  const { minimumSignificantDigits, maximumSignificantDigits } = options
  if (minimumSignificantDigits || maximumSignificantDigits) {
    return [(minimumSignificantDigits ?? 1) - decimal.point, (maximumSignificantDigits ?? 21) - decimal.point]
  }
  let usual = options.style === 'percent' ? [0, 0] : [0, 3]
  if (currency) usual = WHOLE_CURRENCIES.includes(currency) ? [0, 0] : [2, 2]
  if (options.notation === 'compact') usual = [0, Math.max(2 - decimal.point, 0)]
  return [least ?? Math.min(usual[0], most ?? Infinity), most ?? Math.max(usual[1], least ?? 0)]
}

function magnitude(value, options, currency, scale = 0) {
  if (typeof value === 'number' && !Number.isFinite(value)) return Number.isNaN(value) ? 'NaN' : '∞'
  const decimal = decimalOf(value)
  decimal.point += (options.style === 'percent' && value ? 2 : 0) - 3 * scale
  const [least, most] = placesFor(decimal, options, currency)
  let [whole, fraction] = rounded(decimal, most)
  if (options.notation === 'compact' && whole.length > 3 && scale < SHORT_SCALES.length - 1) {
    return magnitude(value, options, currency, scale + 1)
  }
  whole = whole.padStart(options.minimumIntegerDigits ?? 1, '0')
  if (options.useGrouping !== false) whole = whole.replace(/\B(?=(\d{3})+$)/g, ',')
  fraction = fraction.replace(/0+$/, '').padEnd(least, '0')
  return whole + (fraction && `.${fraction}`) + SHORT_SCALES[scale]
}

provided.formatNumber = (value, options) => {
  if (options.style === 'currency' && !options.currency) throw new TypeError('the currency style needs a currency')
  const currency = options.style === 'currency' ? options.currency.toUpperCase() : ''
  const negative = value < 0 || Object.is(value, -0)
  const plus = options.signDisplay === 'always' || (options.signDisplay === 'exceptZero' && value > 0)
  const sign = options.signDisplay === 'never' ? '' : negative ? '-' : plus ? '+' : ''
  const symbol = currency && (CURRENCIES[currency] ?? `${currency}\u00a0`)
  return sign + symbol + magnitude(negative ? -value : value, options, currency) + (options.style === 'percent' ? '%' : '')
}
