const NODE = { widest: 300, padding: 40, height: 28, named: 10, header: 26, inset: 8 }
const GRAPH = { straight: 20, fanned: 44, margin: 3 }
const ruler = document.createElement('canvas').getContext('2d')

function widthOf(text) {
  if (!ruler.font.startsWith('12.5px')) ruler.font = `12.5px ${getComputedStyle(document.body).fontFamily}`
  return ruler.measureText(text).width
}

/** SVG neither wraps nor cuts text. The end stays, since it often tells one label from the next. */
function fitted(text, width) {
  const letters = [...text]
  const cut = size => `${letters.slice(0, Math.ceil(size * 0.6)).join('')}…${letters.slice(-Math.floor(size * 0.4)).join('')}`
  if (letters.length <= 80 && widthOf(text) <= width) return text
  let size = Math.min(60, letters.length)
  while (size > 3 && widthOf(cut(size)) > width) size -= 1
  return cut(size)
}

function headerOf({ calls, units }) {
  const chains = units.filter(unit => unit.calls.length > 1).length
  const order = units.length === 1 ? 'in turn' : chains ? `in ${count(units.length, 'chain')}` : 'side by side'
  const [{ phase }] = calls
  const titled = calls.length > NODE.named && run.phases.length > 1 && calls.every(call => call.phase === phase)
  return `${titled ? `${clip(phase, 24)}: ` : ''}${number(calls.length)} ${order}`
}

/** Few calls are named. Many are a block of specks, which grows with their number. */
function measure(box, most) {
  const size = box.calls.length
  const header = size > 1 ? widthOf(headerOf(box)) + 2 * NODE.inset + 4 : 0
  if (size <= NODE.named) {
    const wanted = Math.max(header, ...box.calls.map(call => widthOf(call.label.slice(0, 80)) + NODE.padding + 2))
    const height = size > 1 ? NODE.header + size * NODE.height + 4 : NODE.height
    return { width: Math.ceil(Math.min(most, NODE.widest, Math.max(wanted, LAYOUT.smallest))), height }
  }
  const pitch = size > 2000 ? 6 : size > 100 ? 11 : 16
  const wanted = Math.max(header, Math.sqrt(size * 5) * pitch)
  const across = Math.floor((Math.min(most, wanted + pitch) - 2 * NODE.inset) / pitch)
  const height = NODE.header + Math.ceil(size / across) * pitch + NODE.inset
  return { pitch, across, width: across * pitch + 2 * NODE.inset, height }
}

function namedNode(call, x, y, width, height = NODE.height) {
  const centre = y + height / 2
  return svg(
    'g',
    { class: `node ${toneOf(call.status)}`, 'data-key': call.id, ...pressable(describe(call), () => openCall(call)) },
    svg('title', {}, `${describe(call)} · ${call.phase}`),
    svg('rect', { x, y, width, height, rx: 6 }),
    svg('rect', { x: x + 4, y: y + 5, width: 4, height: height - 10, rx: 2, class: `stripe ${phaseColour(call.phase)}` }),
    svg('text', { x: x + 18, y: centre, class: 'mark' }, SIGNS[toneOf(call.status)]),
    svg('text', { x: x + 28, y: centre }, fitted(call.label, width - NODE.padding + 6)),
  )
}

function drawBox(box) {
  const { calls, units, width, height, pitch, across, top } = box
  const left = box.x - width / 2
  if (calls.length === 1) return namedNode(calls[0], left, top, width)
  const named = (call, index) => namedNode(call, left + 4, top + NODE.header + index * NODE.height, width - 8, NODE.height - 5)
  const unnamed = (call, index) =>
    speck(call, {
      class: `speck ${call.status === 'completed' ? phaseColour(call.phase) : toneOf(call.status)}`,
      'data-key': call.id,
      x: left + NODE.inset + (index % across) * pitch + pitch * 0.1,
      y: top + NODE.header + Math.floor(index / across) * pitch,
      width: pitch * 0.8,
      height: pitch * 0.8,
      rx: pitch / 5,
    })
  const spine = ({ calls: chain }) => {
    const y = top + NODE.header + calls.indexOf(chain[0]) * NODE.height + 4
    return chain.length > 1 && svg('path', { class: 'spine', d: `M${box.x},${y}v${(chain.length - 1) * NODE.height}` })
  }
  return svg(
    'g',
    { class: 'box', 'data-key': `box ${box.id}` },
    svg('rect', { x: left, y: top, width, height, rx: 8 }),
    svg('text', { x: left + NODE.inset, y: top + 17, class: 'tally' }, fitted(headerOf(box), width - 2 * NODE.inset)),
    pitch ? calls.map(unnamed) : [units.map(spine), calls.map(named)],
  )
}

/** The lines into an item. Each goes straight down to the foot of its row first, so that it crosses no box. */
function drawLines(item) {
  const lines = item.from.map(({ box, whole }) => {
    const middle = (box.foot + item.top) / 2
    const bend = `C${box.x},${middle} ${item.x},${middle} ${item.x},${item.top}`
    return svg('path', { class: whole ? 'edge' : 'edge some', d: `M${box.x},${box.top + (box.height ?? 0)}V${box.foot}${bend}` })
  })
  return item.isJoint ? [lines, svg('circle', { class: 'joint', cx: item.x, cy: item.top, r: 4 })] : lines
}

function drawGraph(rows) {
  const joints = []
  let y = 0
  for (const [index, row] of rows.entries()) {
    const above = new Set(row.flatMap(item => item.from.map(({ box }) => box)).filter(box => box.isJoint))
    const straight = row.every(item => item.from.every(({ box }) => Math.abs(box.x - item.x) < 1))
    const gap = straight ? GRAPH.straight : GRAPH.fanned * (above.size ? 1.4 : 1)
    const top = index ? y + gap : GRAPH.margin
    y = top + Math.max(...row.map(item => item.height ?? 0))
    for (const item of row) Object.assign(item, { top, foot: y })
    for (const joint of above) joints.push(Object.assign(joint, { x: centreAbove(joint), top: top - gap / 2, foot: top - gap / 2 }))
  }
  const items = rows.flat()
  const left = items.reduce((least, item) => Math.min(least, item.x - item.width / 2), 0) - GRAPH.margin
  const width = items.reduce((most, item) => Math.max(most, item.x + item.width / 2), 0) + GRAPH.margin - left
  const size = { width, height: y + GRAPH.margin, viewBox: `${left} 0 ${width} ${y + GRAPH.margin}` }
  const pointing = { onpointerover: markNeighbours, onpointerleave: markNeighbours }
  const boxes = items.filter(item => item.calls).map(drawBox)
  return svg('svg', { class: 'graph', role: 'group', ...size, ...pointing }, [...items, ...joints].map(drawLines), boxes)
}

const callsBefore = id => run.graph.links.find(one => one.calls.includes(id))?.after ?? []
const callsAfter = id => run.graph.links.flatMap(one => (one.after.includes(id) ? one.calls : []))

function markNeighbours({ target, currentTarget }) {
  const id = Number(target.closest('.node, .speck')?.dataset.key)
  const near = new Set([...callsBefore(id), ...callsAfter(id)])
  for (const shape of currentTarget.querySelectorAll('.node, .speck')) {
    shape.classList.toggle('near', near.has(Number(shape.dataset.key)))
  }
}

/** A call's place in the graph, for its details. */
function placeInGraph(call) {
  const named = id => link({ call: id }, {}, clip(callsById.get(id).label, 40))
  const row = ([title, ids]) =>
    ids.length > 0 && [
      h('dt', {}, title),
      h('dd', { class: 'who' }, ids.slice(0, 8).map(named), ids.length > 8 && `and ${number(ids.length - 8)} more`),
    ]
  const rows = [['Came after', callsBefore(call.id)], ['Led to', callsAfter(call.id)]].map(row)
  return rows.some(Boolean) && h('dl', { class: 'facts neighbours' }, rows)
}

function phaseKey(title) {
  const calls = currentCalls.filter(call => call.phase === title)
  const failed = calls.filter(call => call.status === 'failed').length
  const none = run.status === 'running' ? 'no calls yet' : 'no calls'
  const tally = calls.length ? count(calls.length, 'call') + (failed ? `, ${number(failed)} failed` : '') : none
  const name = link({ at: 'calls', phase: title, q: null, status: null }, {}, clip(title, 40))
  return h('span', { class: phaseColour(title) }, h('i'), name, ` ${tally}`)
}

function graphSection() {
  const page = document.querySelector('main').clientWidth
  const rows = layOut(currentCalls, run.graph.links, page - (page > 700 ? 100 : 76), measure)
  const hint = [
    'A line leads down from a call to those that waited for it.',
    rows.flat().some(item => item.from.some(one => !one.whole)) &&
      'Along a dashed line, each waited only for some: point at a call, or open it, to see which.',
    run.graph.inferred && 'An earlier release made this record, so the lines are inferred from the order of results.',
    run.graph.thinned && 'The calls waited for each other in too many ways to show, so some later lines are left out.',
  ]
  const legend = h('div', { class: 'legend' }, run.phases.map(phaseKey))
  const card = h('div', { class: 'card' }, legend, h('div', { class: 'drawing' }, drawGraph(rows)))
  return section('graph', 'Graph', hint.filter(Boolean).join(' '), card)
}
