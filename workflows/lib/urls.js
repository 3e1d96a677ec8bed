const URLS = /\b(?:https?:\/\/|www\.)(?:[^\s<>"`()[\]]|\([^\s()]*\))+/gi

const withoutPunctuation = found => found.replace(/[.,;:!?'*_]+$/, '')

export const urlsIn = text => (text.match(URLS) ?? []).map(withoutPunctuation)

export const replaceUrls = (text, replace) =>
  text.replace(URLS, found => {
    const url = withoutPunctuation(found)
    return replace(url) + found.slice(url.length)
  })

/** What two spellings of one page's address have in common. */
export const pageOf = url =>
  url
    .trim()
    .replace(/^https?:\/\/|#.*$/gi, '')
    .replace(/\/+$/, '')

export const siteOf = url =>
  pageOf(url)
    .split(/[/?]/)[0]
    .toLowerCase()
    .replace(/^www\./, '')
