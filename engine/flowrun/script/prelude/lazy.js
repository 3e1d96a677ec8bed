// What QuickJS lacks and few scripts use is compiled on first use.

import { host } from './host.js'

/** Each lazy module puts what it defines here. */
export const provided = {}

function get(file, name) {
  if (!(name in provided)) host('load', file)
  return provided[name]
}

function lazyGlobal(file, name) {
  const set = (value) => Object.defineProperty(globalThis, name, { value, writable: true, configurable: true })
  Object.defineProperty(globalThis, name, { get: () => get(file, name), set, configurable: true })
}

export function installLazy() {
  lazyGlobal('url.js', 'URL')
  lazyGlobal('url.js', 'URLSearchParams')
  lazyGlobal('clone.js', 'structuredClone')
  lazyGlobal('intl.js', 'Intl')

  String.prototype.localeCompare = function (other, _locale, options) {
    return get('collation.js', 'compare')(String(this), String(other), options ?? {})
  }
  Number.prototype.toLocaleString = BigInt.prototype.toLocaleString = function (_locale, options) {
    return get('numbers.js', 'formatNumber')(this.valueOf(), options ?? {})
  }
  const dateMethods = { toLocaleString: 'both', toLocaleDateString: 'date', toLocaleTimeString: 'time' }
  for (const [method, parts] of Object.entries(dateMethods)) {
    Date.prototype[method] = function (locale, options) {
      return get('dates.js', 'formatDate')(this, parts, locale, options ?? {})
    }
  }
}
