const table = (kind, head, rows) =>
  h(
    'table',
    { class: kind },
    h('thead', {}, h('tr', {}, head.map(name => h('th', { scope: 'col' }, name)))),
    h('tbody', {}, rows.map(cells => h('tr', {}, cells.map(cell => h('td', {}, cell))))),
  )

function costCard([title, rows]) {
  const cells = ({ name, cells: counts, time, cost }) => {
    const figure = ({ text, share }) => {
      const bar = h('i', { class: `share ${title === 'Phase' ? phaseColour(name) : 'idle'}` })
      bar.style.width = `${Math.min(1, share) * 100}%`
      return [text, bar]
    }
    return [name, ...counts, figure(time), figure(cost)]
  }
  const head = [title, 'Calls', 'Tokens in', 'Cached', 'Out', 'Time', 'Cost']
  return h('div', { class: 'card scrolls' }, table('figures', head, rows.map(cells)))
}

function costSection() {
  const { tables, columns, plan, estimate, smallPrint } = run.cost
  if (tables) {
    const attempts = run.timeline.ends.length > 1 ? 'Over all attempts. ' : ''
    const hint = `${attempts}A row's time is how long at least one of its calls was at work, so rows can overlap.`
    const cards = h('div', { class: 'pair' }, Object.entries(tables).map(costCard))
    return tables.Phase.length > 0 && section('cost', 'Time and cost', hint, cards)
  }
  const card = h('div', { class: 'card scrolls' }, table('', columns, plan), h('p', { class: 'detail' }, smallPrint))
  return estimate !== '' && section('cost', 'Plan', `Simulated. ${estimate}`, card)
}
