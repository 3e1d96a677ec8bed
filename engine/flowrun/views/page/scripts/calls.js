const ORDERS = new Map([
  ['slowest', (a, b) => b.seconds - a.seconds],
  ['costliest', (a, b) => b.cost - a.cost],
])
const holders = latestAnswer(terms => host.search(terms))
const plain = text => text.toLowerCase().split(/\s+/).filter(Boolean).join(' ')

/** The calls that have every word, with those that the words name first. */
function searched(calls, phrase) {
  const terms = [...new Set([phrase, ...phrase.split(' ')])]
  const { value, error } = holders(terms)
  const inDetails = new Map(terms.map((term, index) => [term, new Set(value?.[index])]))
  const holds = (call, term) =>
    inDetails.get(term).has(call.id) ||
    plain([`#${call.id}`, call.label, call.phase, call.model, call.status, call.error].join(' ')).includes(term)
  // The words together are what was meant, if any call has them so.
  const together = calls.filter(call => holds(call, phrase))
  const found = together.length ? together : calls.filter(call => phrase.split(' ').every(word => holds(call, word)))
  const asWords = text => ` ${text.replace(/[^\p{L}\p{N}]+/gu, ' ')} `
  function rank(call) {
    const label = plain(call.label)
    if (label === phrase || `#${call.id}` === phrase) return 0
    // So "finding 1" gives "finding 1:examiner" before "finding 12:examiner".
    return asWords(label).includes(asWords(phrase)) ? 1 : label.includes(phrase) ? 2 : 3
  }
  return { found, rank, note: error ? `Only labels were searched: ${error}` : !value && 'Searching…' }
}

/** What the filters leave. `open` stays among them, even if it has just ceased to match. */
function foundCalls(open = null) {
  const phrase = plain(place.q ?? '')
  const filtered = run.calls.filter(call => ['phase', 'status'].every(name => !place[name] || call[name] === place[name]))
  const { found, rank, note } = phrase ? searched(filtered, phrase) : { found: filtered, rank: () => 0 }
  const ranks = new Map([...found, ...(open ? [open] : [])].map(call => [call, rank(call)]))
  const order = ORDERS.get(place.order) ?? ((a, b) => ranks.get(a) - ranks.get(b))
  const namedFirst = (a, b) => (ranks.get(a) > 0) - (ranks.get(b) > 0)
  return { calls: run.calls.filter(call => ranks.has(call)).sort((a, b) => namedFirst(a, b) || order(a, b)), note }
}

function filterControls() {
  function filterBy({ target: { name, value } }) {
    rowsWanted.delete('call-rows')
    go({ at: 'calls', [name]: value }, name === 'q' ? 'search' : null)
  }
  function onkeydown(event) {
    if (event.key !== 'ArrowDown' && event.key !== 'Enter') return
    event.preventDefault()
    focusWithin(document.getElementById('call-list'))
  }
  // An address may name a value that no call has, such as the status of calls that have since ended.
  const choice = (name, any, values, wording) =>
    h(
      'select',
      { name, 'aria-label': capital(name), onchange: filterBy },
      h('option', { value: '' }, any),
      [...new Set([...values, place[name]])].map(value => value && h('option', { value, 'data-key': value }, clip(wording(value), 40))),
    )
  const placeholder = 'Search labels and transcripts (press /)'
  return [
    h('input', { type: 'search', name: 'q', placeholder, 'aria-label': 'Search calls', oninput: filterBy, onkeydown }),
    choice('phase', 'All phases', run.phases, String),
    choice('status', 'Any status', run.calls.map(call => call.status), capital),
    choice('order', 'In order', ORDERS.keys(), capital),
  ]
}

function showFilters() {
  for (const control of document.querySelectorAll('.filters [name]')) {
    const value = place[control.name] ?? ''
    if (control.value !== value) control.value = value
  }
}

function callRow(call) {
  const origin = call.earlier ? pill('superseded', 'idle') : call.origin && pill(call.origin, 'idle')
  const address = { at: 'calls', call: call.id }
  return h(
    'tr',
    { 'data-key': call.id, onclick: () => go(address) },
    h('td', {}, String(call.id)),
    h(
      'td',
      {},
      link(address, {}, sign(call.status), h('bdi', {}, call.label), origin),
      call.error && h('p', { class: 'cause bad' }, clip(call.error, 300)),
      call.status === 'running' && h('p', { class: 'activity' }, clip(call.activity, 300)),
    ),
    [call.phase, call.model, call.time || call.status, call.price].map(text => h('td', {}, text)),
  )
}

function moveThroughRows(event) {
  const row = event.target.closest('tr')
  const next = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[event.key]
  if (!next) return
  event.preventDefault()
  focusWithin(next)
}

function focusSearch(event) {
  if (event.key !== '/' || drawer.open || event.target.matches('input, textarea')) return
  event.preventDefault()
  document.querySelector('.filters input')?.focus()
}

function callsSection() {
  const { calls, note } = foundCalls()
  const list = table('calls', ['#', 'Call', 'Phase', 'Model', 'Time', 'Cost'], [])
  list.tBodies[0].id = 'call-rows'
  const rows = calls.length ? [list, paged(list.tBodies[0], calls, callRow, 20)] : h('p', { class: 'empty' }, note || 'No call matches.')
  const all = count(run.calls.length, 'call')
  const matched = calls.length === run.calls.length ? all : `${number(calls.length)} of ${all}`
  const element = section(
    'calls',
    'Calls',
    '',
    h('div', { class: 'filters' }, filterControls()),
    h('div', { id: 'call-list', class: 'card flush', onkeydown: moveThroughRows }, rows),
  )
  element.firstChild.append(h('p', { role: 'status' }, matched, note && `. ${note}`))
  return element
}
