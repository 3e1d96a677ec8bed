const table = (kind, head, rows) =>
  h(
    'table',
    { class: kind },
    h('thead', {}, h('tr', {}, head.map(name => h('th', { scope: 'col' }, name)))),
    h('tbody', {}, rows.map(cells => h('tr', {}, cells.map(cell => h('td', {}, cell))))),
  )

function costCard([title, rows]) {
  const named = ({ name, share, cells }) => {
    const bar = h('i', { class: `share ${title === 'Phase' ? phaseColour(name) : 'idle'}` })
    bar.style.width = `${share * 100}%`
    return [[name, bar], ...cells]
  }
  const head = [title, 'Agents', 'Tokens in', 'Cached', 'Out', 'Cost']
  return h('div', { class: 'card scrolls' }, table('figures', head, rows.map(named)))
}

function costSection() {
  const { tables, columns, plan, estimate, smallPrint } = run.cost
  if (tables) {
    const hint = run.attempts.length > 1 ? 'Over all attempts.' : ''
    const cards = h('div', { class: 'pair' }, Object.entries(tables).map(costCard))
    return tables.Phase.length > 0 && section('cost', 'Cost', hint, cards)
  }
  const card = h('div', { class: 'card scrolls' }, table('', columns, plan), h('p', { class: 'detail' }, smallPrint))
  return estimate !== '' && section('cost', 'Plan', `Simulated. ${estimate}`, card)
}
