// The list of runs. Its search is in the address.

const RUNS_AT_FIRST = 100
let listed = []

const shownStatus = one => (one.asks.length ? 'needs an answer' : one.sleeps ? 'waiting for quota' : one.status)

function runRow(one) {
  const status = pill(shownStatus(one))
  const name = h('a', { href: `runs/${encodeURIComponent(one.id)}/` }, h('bdi', {}, one.name ?? one.id))
  const where = one.error ?? [one.id, ' · ', moment(one.started_at), ' · ', h('bdi', {}, one.workspace)]
  const figures = one.error ? [] : [count(one.agents, 'agent'), one.time, one.cost]
  const others = one.asks.length > 1 && ` (and ${count(one.asks.length - 1, 'more question')})`
  return h(
    'li',
    { 'data-key': one.id, class: one.asks.length > 0 && 'waits unsure' },
    h('h2', {}, name, status),
    h('p', { class: 'figures' }, figures.map(text => h('span', {}, text))),
    h('p', { class: 'detail' }, where),
    one.asks.length > 0 && h('p', { class: 'asks' }, one.asks[0], others),
  )
}

function drawList() {
  const query = new URLSearchParams(location.search).get('q') ?? ''
  const holds = (one, word) => [one.id, one.name, one.status, shownStatus(one), one.workspace].join(' ').toLowerCase().includes(word)
  const found = listed.filter(one => query.toLowerCase().split(/\s+/).every(word => holds(one, word)))
  // It is kept in the history, so that Back finds the row that was chosen.
  const shown = history.state?.shown ?? RUNS_AT_FIRST
  function search({ target: { value } }) {
    history.replaceState(null, '', value ? `?${new URLSearchParams({ q: value })}` : '.')
    drawList()
  }
  function showMore() {
    history.replaceState({ shown: shown + 4 * RUNS_AT_FIRST }, '')
    drawList()
    focusWithin(document.querySelector('.runs').children[shown])
  }
  const waiting = listed.filter(one => one.asks.length).length
  const running = listed.filter(one => one.status === 'running').length
  const totals = [
    found.length < listed.length ? `${number(found.length)} of ${count(listed.length, 'run')}` : count(listed.length, 'run'),
    running && `${number(running)} running`,
    waiting && `${number(waiting)} waiting for an answer`,
  ]
  const none = listed.length ? 'No run matches.' : ['There are no runs yet. See what you can run: ', h('code', {}, 'flowrun list')]
  const placeholder = 'Search by workflow, id, status or folder'
  patch(document.querySelector('main'), [
    h('div', { class: 'overview' }, h('div', { class: 'title' }, h('h1', {}, 'Runs'), h('p', { class: 'lede' }, totals.filter(Boolean).join(', ')))),
    h('div', { class: 'filters' }, h('input', { type: 'search', value: query, placeholder, 'aria-label': 'Search runs', oninput: search })),
    h(
      'div',
      { class: 'card flush' },
      found.length ? h('ul', { class: 'runs' }, found.slice(0, shown).map(runRow)) : h('p', { class: 'empty' }, none),
      found.length > shown && h('button', { type: 'button', class: 'more', onclick: showMore }, `Show more (${number(found.length - shown)} left)`),
    ),
  ])
  setTitle('Runs', waiting)
}
