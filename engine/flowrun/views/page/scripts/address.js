// What the reader looks at is in the address, such as #calls&status=failed&call=12. A bare word is a section.

const FILTERS = ['q', 'phase', 'status', 'order']
let place = readAddress()

function readAddress() {
  const pairs = [...new URLSearchParams(location.hash.slice(1))]
  return Object.fromEntries(pairs.map(([name, value]) => (value ? [name, value] : ['at', name])))
}

/** The filters stay until they are changed. The rest holds only for one step. */
function changed(change) {
  const pairs = Object.entries({ ...Object.fromEntries(FILTERS.map(name => [name, place[name]])), ...change })
  return Object.fromEntries(pairs.filter(([, value]) => value).map(([name, value]) => [name, String(value)]))
}

const addressOf = ({ at, ...rest }) =>
  `#${[at && encodeURIComponent(at), String(new URLSearchParams(rest))].filter(Boolean).join('&')}`

/** Steps of one `series`, such as the letters of a search, share an entry in the history. */
function go(change, series = null) {
  const before = addressOf(place)
  place = changed(change)
  draw()
  if (addressOf(place) === before) return
  const continues = series !== null && history.state?.series === series
  history[continues ? 'replaceState' : 'pushState']({ series }, '', addressOf(place))
}

function visit(change) {
  go(change, change.call ? 'call' : null)
  reveal()
}

function link(change, attributes, ...children) {
  function onclick(event) {
    event.stopPropagation()
    if (event.ctrlKey || event.metaKey || event.shiftKey) return
    event.preventDefault()
    visit(change)
  }
  return h('a', { ...attributes, href: addressOf(changed(change)), onclick }, children)
}

/** Scrolls to what the address names. */
function reveal() {
  const target = document.getElementById(place.at ?? (!place.call && FILTERS.some(name => place[name]) && 'calls'))
  if (!drawer.open || drawer.contains(target)) target?.scrollIntoView()
}

function followHistory() {
  place = readAddress()
  draw()
  // The browser restores the scroll of an entry that it has seen. One without a state was typed in.
  if (history.state === null) reveal()
  history.replaceState({ series: null }, '')
}
