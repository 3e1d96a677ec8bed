// The page as a whole. The report and the web view are its hosts, and each calls `showRun`.

let run, callsById, currentCalls, host
/** The sections that depend on the data alone, and are slow to draw. */
let charts
let chartsWidth = innerWidth

/**
 * Draws the run, or draws it again with newer `data`. `given` has:
 *   details(id)         the details of a call, or a promise of them
 *   search(terms)       for each term, the ids of the calls whose details hold it, or a promise of that
 *   runControls(run)    optional: elements to show under the headline
 *   callControls(call)  optional: elements to show at the top of an open call
 * Controls are made with `h` at every drawing, and patched into the page. So a handler must find its elements through
 * its event, and a control that comes and goes needs an id or a data-key.
 */
function showRun(data, given) {
  const isFirst = run === undefined
  run = data
  host = given
  callsById = new Map(run.calls.map(call => [call.id, call]))
  currentCalls = run.calls.filter(call => !call.earlier)
  charts = null
  draw()
  if (!isFirst) return
  startHistory()
  addEventListener('keydown', focusSearch)
  addEventListener('resize', fitCharts)
  addEventListener('beforeprint', () => addEventListener('afterprint', unfoldAllFindings(), { once: true }))
}

function draw() {
  const focused = document.activeElement
  charts ??= [currentCalls.length > 0 && graphSection(), timelineSection(), costSection()].flat().filter(Boolean)
  const news = hasBadFindings() ? [verdictsSection(), problemsSection()] : [problemsSection(), verdictsSection()]
  const sections = [...news, ...charts, run.calls.length > 0 && callsSection(), aboutSection()]
  const entry = one => link({ at: one.id }, { 'data-key': one.id }, one.getAttribute('aria-label'))
  patch(document.querySelector('nav'), sections.filter(Boolean).map(entry))
  patch(document.querySelector('main'), [
    overview(),
    h('div', { id: 'notices' }, addressNotice(), notices()),
    h('div', { id: 'run-controls', tabindex: -1 }, host.runControls?.(run)),
    sections,
  ])
  charts = charts.map(chart => document.getElementById(chart.id))
  showFilters()
  // An element that was moved, such as a row of a sorted list, has lost its focus.
  if (document.activeElement !== focused) focused?.focus({ preventScroll: true })
  drawCall()
}

/** As when a phone is turned. Its keyboard changes only the height. */
function fitCharts() {
  if (innerWidth === chartsWidth) return
  chartsWidth = innerWidth
  charts = null
  draw()
}

/** Wraps a question to the host. It gives `{ value, error }` at once, and the page is drawn again when more is known. */
function latestAnswer(ask) {
  let slot = {}
  return question => {
    const key = JSON.stringify(question)
    const mine = slot.key === key ? slot : (slot = { key })
    if (mine.run === run || mine.waiting) return mine
    mine.run = run
    const answer = ask(question)
    if (!(answer instanceof Promise)) return Object.assign(mine, { value: answer })
    function settle(news) {
      Object.assign(mine, { waiting: false, error: null }, news)
      if (mine === slot) draw()
    }
    answer.then(value => settle({ value }), error => settle({ error: error.message }))
    return Object.assign(mine, { waiting: true })
  }
}

document.getElementById('theme').addEventListener('click', () => {
  const { style } = document.documentElement
  const dark = style.colorScheme ? style.colorScheme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches
  style.colorScheme = dark ? 'light' : 'dark'
})
