const ORDERS = {
  'In order': () => 0,
  'Slowest first': (a, b) => b.seconds - a.seconds,
  'Costliest first': (a, b) => b.cost - a.cost,
}

const choice = (label, options) =>
  h(
    'select',
    { 'aria-label': label, onchange: listCalls },
    options.map(([value, text]) => h('option', { value }, clip(text, 40))),
  )
const callStatuses = [...new Set(run.calls.map(call => call.status))]
const filters = {
  words: h('input', {
    type: 'search',
    placeholder: 'Search labels, prompts, transcripts and results (press /)',
    'aria-label': 'Search calls',
    oninput: listCalls,
  }),
  phase: choice('Phase', [['', 'All phases'], ...run.phases.entries()]),
  status: choice('Status', [['', 'Any status'], ...callStatuses.map(status => [status, capital(status)])]),
  order: choice('Order', Object.keys(ORDERS).map(name => [name, name])),
}
const matchCount = h('p', { role: 'status' })
const callList = h('div', { class: 'card flush', onkeydown: moveThroughRows })

function searchText(call) {
  const said = [...call.transcript, ...call.rejected].map(entry => `${entry.who}\n${entry.text}`)
  const texts = [`#${call.id}`, call.label, call.phase, call.model, call.status, call.error, call.prompt, call.result]
  return (call.searchText ??= [...texts, ...said].join('\n').toLowerCase())
}

function listCalls() {
  const words = filters.words.value.toLowerCase().split(/\s+/).filter(Boolean)
  const phrase = words.join(' ')
  const [phase, status] = [run.phases[filters.phase.value], filters.status.value]
  const candidates = run.calls
    .filter(call => (phase === undefined || call.phase === phase) && (!status || call.status === status))
    .filter(call => words.every(word => searchText(call).includes(word)))
  // The words together are what was meant, if any call has them so.
  const exact = words.length > 1 ? candidates.filter(call => searchText(call).includes(phrase)) : []
  const found = (exact.length ? exact : candidates).sort(ORDERS[filters.order.value])
  const origin = call => (call.earlier ? pill('not reused', 'idle') : call.replayed && pill('replayed', 'idle'))
  const row = call =>
    h(
      'tr',
      { onclick: () => openCall(call, found) },
      h('td', {}, String(call.id)),
      h(
        'td',
        {},
        h('button', { type: 'button' }, sign(call.status), h('bdi', {}, call.label), origin(call)),
      ),
      [call.phase, call.model, call.time || call.status, call.price].map(text => h('td', {}, text)),
    )
  const list = table('calls', ['#', 'Call', 'Phase', 'Model', 'Time', 'Cost'], [])
  const more = paged(list.tBodies[0], found, row, 20)
  callList.replaceChildren(...(found.length ? [list, more] : [h('p', { class: 'empty' }, 'No call matches.')]))
  const all = count(run.calls.length, 'call')
  matchCount.textContent = found.length === run.calls.length ? all : `${number(found.length)} of ${all}`
}

function moveThroughRows(event) {
  const row = event.target.closest('tr')
  const next = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[event.key]
  if (!next) return
  event.preventDefault()
  focusWithin(next)
}

function showPhase(phase) {
  filters.phase.value = run.phases.indexOf(phase)
  listCalls()
  document.getElementById('calls').scrollIntoView()
  filters.phase.focus()
}

function callsSection() {
  listCalls()
  filters.words.addEventListener('keydown', event => {
    if (event.key !== 'ArrowDown' && event.key !== 'Enter') return
    event.preventDefault()
    focusWithin(callList)
  })
  const element = section('calls', 'Calls', '', h('div', { class: 'filters' }, Object.values(filters)), callList)
  element.firstChild.append(matchCount)
  return element
}
