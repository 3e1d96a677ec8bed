// The three formatters of Intl that stand behind localeCompare and toLocaleString.

import './collation.js'
import './dates.js'
import './numbers.js'
import { provided } from './lazy.js'

/** Like the real ones, these work with or without `new`, and their methods are bound. */
function formatter(methods) {
  return function (locale, given) {
    const options = given ?? {}
    return { ...methods(options, locale), resolvedOptions: () => ({ timeZone: 'UTC', ...options, locale: 'en-US' }) }
  }
}

provided.Intl = {
  Collator: formatter((options) => ({ compare: (a, b) => provided.compare(String(a), String(b), options) })),
  NumberFormat: formatter((options) => ({
    format: (value) => provided.formatNumber(typeof value === 'bigint' ? value : Number(value), options),
  })),
  DateTimeFormat: formatter((options, locale) => ({
    format: (date = Date.now()) => provided.formatDate(new Date(date), 'any', locale, options),
  })),
}
