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

/** Steps of one `series`, such as the letters of a search or the calls of a list, share an entry in the history. */
function go(change, series = change.call ? 'call' : null) {
  const before = addressOf(place)
  place = changed(change)
  draw()
  if (addressOf(place) === before) return
  const continues = series !== null && history.state?.series === series
  history[continues ? 'replaceState' : 'pushState']({ series }, '', addressOf(place))
}

function visit(change) {
  go(change)
  if (!change.call) reveal()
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

/** Scrolls the page to what the address names. */
function reveal() {
  const finding = findingById(place.finding)
  const section = place.at ?? (FILTERS.some(name => place[name]) && 'calls')
  const target = finding ? showFinding(finding) : document.getElementById(section)
  // A reader who comes back from a call is already at its vote.
  if (drawer.contains(target) || (finding && target.querySelector('[data-call]:focus'))) return
  target?.scrollIntoView()
  if (finding) focusWithin(target)
  else target?.focus({ preventScroll: true })
}

function addressNotice() {
  const lacking = [
    place.finding && !findingById(place.finding) && `finding ${place.finding}`,
    place.call && !callsById.has(Number(place.call)) && `call #${place.call}`,
  ].filter(Boolean)
  return lacking.length > 0 && notice('unsure', `The address names ${clip(lacking.join(' and '), 80)}, which this run does not have.`)
}

/** The browser restores the scroll of an entry that it has seen. One without a state was typed in. */
function followHistory() {
  place = readAddress()
  draw()
  if (history.state === null) reveal()
  else if (findingById(place.finding)) showFinding(findingById(place.finding))
  history.replaceState({ series: null }, '')
}

/** After a reload, less is unfolded than before, so the old scroll would miss what the address names. */
function startHistory() {
  history.replaceState({ series: null }, '')
  reveal()
  addEventListener('load', () => setTimeout(reveal))
  addEventListener('popstate', followHistory)
}
