// The report of an evaluation. It shows no single run, so it lays the page's parts out itself.

const scores = JSON.parse(document.getElementById('data').textContent)

const MEASURES = {
  false_confirmed: ['bad', 'Of the false claims. Lower is better.'],
  true_rejected: ['bad', 'Of the true claims. Lower is better.'],
  unverified: ['unsure', 'Of all claims. Lower is better.'],
  right: ['good', 'Of the claims that were confirmed or rejected. Higher is better.'],
}

const percent = share => `${share * 100}%`

function intervalBar({ of, share, low, high, percent: label }, tone) {
  const marks = of > 0 && [
    svg('rect', { class: 'span', x: percent(low), width: percent(high - low), y: 4, height: 10, rx: 5 }),
    svg('circle', { cx: percent(share), cy: 9, r: 5 }),
  ]
  const rules = [0, 0.25, 0.5, 0.75, 1].map(at => svg('line', { class: 'rule', x1: percent(at), x2: percent(at), y1: 0, y2: 18 }))
  return svg('svg', { class: `interval ${tone}`, role: 'img', 'aria-label': label || 'no claims' }, rules, marks)
}

function measureCard([key, [tone, hint]]) {
  const row = ({ name, shares: { [key]: share } }) =>
    h(
      'li',
      {},
      h('p', {}, h('bdi', {}, name), h('span', {}, h('strong', {}, share.percent), ' ', h('span', { class: 'detail' }, share.ratio))),
      intervalBar(share, tone),
    )
  const axis = h('p', { class: 'axis detail', 'aria-hidden': true }, ['0%', '50%', '100%'].map(text => h('span', {}, text)))
  const rows = h('ul', { class: 'measures' }, scores.setups.map(row))
  return h('div', { class: 'card' }, h('h3', {}, scores.titles[key]), h('p', { class: 'detail' }, hint), rows, axis)
}

function setupCard({ name, runs, models, cost, time, counts, bases, troubles }) {
  const verdicts = ['confirmed', 'rejected', 'unverified']
  const byTruth = Object.entries(counts).map(([truth, row]) => [`${capital(truth)} claims`, ...verdicts.map(one => number(row[one]))])
  const keys = ['false_confirmed', 'true_rejected', 'right']
  const cell = share => [share.ratio, h('p', { class: 'detail' }, share.percent.split(' ').map(word => [' ', h('span', {}, word)]))]
  const byBasis = bases.map(basis => [capital(basis.name), ...keys.map(key => cell(basis.shares[key]))])
  return h(
    'div',
    { class: 'card setup' },
    h('h3', {}, name),
    facts([['Runs', runs], ['Models', models.join(', ') || 'none'], ['Cost', cost], ['Time', time]]),
    troubles.map(text => notice('unsure', text)),
    table('tallies', ['Truth', ...verdicts.map(capital)], byTruth),
    bases.length > 0 && table('tallies', ['Basis', ...keys.map(key => scores.titles[key])], byBasis),
  )
}

function judgement({ truth, outcome }) {
  if (!outcome) return ['not judged', 'idle']
  if (outcome === 'unverified') return [outcome, 'unsure']
  return (outcome === 'confirmed') === truth ? [`rightly ${outcome}`, 'good'] : [`wrongly ${outcome}`, 'bad']
}

function claimsCard() {
  const weight = row => row.reduce((sum, one) => sum + ({ bad: 1000, unsure: 1 }[judgement(one)[1]] ?? 0), 0)
  const rows = scores.setups[0].claims.map((_, index) => scores.setups.map(setup => setup.claims[index]))
  const verdict = (one, index) =>
    h(
      'p',
      { class: 'who' },
      pill(...judgement(one)),
      h('bdi', {}, scores.setups[index].name),
      one.basis && h('span', {}, `by ${one.basis}`),
      one.run && h('code', {}, `flowrun show ${one.run}`),
    )
  const item = row =>
    h(
      'li',
      { class: ['bad', 'unsure', 'good', 'idle'].find(tone => row.some(one => judgement(one)[1] === tone)) },
      h('p', {}, row[0].claim),
      h('p', { class: 'detail' }, `${capital(String(row[0].truth))} · line ${row[0].line} · ${row[0].workspace.split('/').pop()}`),
      row.map(verdict),
    )
  return h('div', { class: 'card' }, h('ul', { class: 'causes claims' }, rows.sort((a, b) => weight(b) - weight(a)).map(item)))
}

const parts = [
  section('shares', 'Shares', 'A dot is the measured share, and its bar the 95% interval.', h('div', { class: 'pair' }, Object.entries(MEASURES).map(measureCard))),
  section('setups', 'Set-ups', 'A time is the sum over the claims.', h('div', { class: 'pair' }, scores.setups.map(setupCard))),
  section('claims', 'Claims', 'Those with wrong verdicts come first.', claimsCard()),
]
fill(document.querySelector('nav'), {}, parts.map(one => h('a', { href: `#${one.id}` }, one.getAttribute('aria-label'))))
fill(document.querySelector('main'), {}, [
  h(
    'div',
    { class: 'overview' },
    h(
      'div',
      { class: 'title' },
      h('p', { class: 'detail' }, `${scores.id} · ${scores.suite}`),
      h('h1', {}, h('bdi', {}, scores.name), ' ', pill(scores.status), ' ', scores.simulated && pill('simulated')),
      h('p', { class: 'lede' }, `${scores.subject}.`),
    ),
    h('dl', { class: 'stats' }, scores.stats.map(([name, value]) => h('div', {}, h('dt', {}, name), h('dd', {}, value)))),
  ),
  scores.simulated && notice('unsure', scores.simulated),
  scores.status === 'unfinished' && notice('unsure', 'Some claims are not judged yet. To go on: ', h('code', {}, `flowrun resume ${scores.id}`)),
  scores.notes.map(text => notice('idle', text)),
  parts,
])
