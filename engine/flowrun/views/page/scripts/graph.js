const NODE = { width: 200, narrowest: 104, padding: 36, height: 30, gap: 8, most: 10 }
const GRAPH = { gap: 64, top: 62, margin: 20, columnsPerPhase: 3 }
const FONTS = { node: '12.5px', phase: '600 14px' }
const ruler = document.createElement('canvas').getContext('2d')

function widthOf(text, font) {
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`
  return ruler.measureText(text).width
}

/** SVG neither wraps nor cuts text. */
function fitted(text, font, width) {
  let most = 60
  while (most > 2 && widthOf(clip(text, most), font) > width) most -= 1
  return clip(text, most)
}

/** A phase's calls as columns. One ends where all its calls had ended before the next was made. */
function columnsOf(calls) {
  const waves = []
  let latest = -1
  for (const call of calls.toSorted((a, b) => a.issued - b.issued || a.id - b.id)) {
    if (call.issued >= latest && call.issued > (waves.at(-1)?.at(-1).issued ?? -1)) waves.push([])
    waves.at(-1).push(call)
    latest = Math.max(latest, call.start === null ? Infinity : call.end)
  }
  const columns = []
  for (const wave of waves) {
    const chain = wave.length === 1
    if (chain && columns.at(-1)?.chain) columns.at(-1).calls.push(wave[0])
    else columns.push({ calls: wave, chain })
  }
  if (columns.length && columns.length <= GRAPH.columnsPerPhase) return columns
  // Steps that need no model give way first.
  const agents = calls.filter(call => call.kind === 'agent')
  return agents.length && agents.length < calls.length ? columnsOf(agents) : [{ calls, chain: false }]
}

/** Few calls are named. Many are a block of specks, which grows with their number. */
function measure({ calls, chain }) {
  const size = Math.max(1, calls.length)
  if (size <= NODE.most) {
    const wanted = calls.map(call => Math.ceil(widthOf(call.label.slice(0, 60), FONTS.node)) + NODE.padding)
    const width = Math.min(NODE.width, Math.max(NODE.narrowest, ...wanted))
    return { calls, chain, width, height: size * (NODE.height + NODE.gap) - NODE.gap }
  }
  const pitch = size > 2000 ? 4 : size > 900 ? 6 : size > 100 ? 10 : 16
  const across = Math.max(Math.ceil(NODE.narrowest / pitch), Math.ceil(Math.sqrt(size)))
  return { calls, pitch, across, width: across * pitch, height: Math.ceil(size / across) * pitch }
}

const curve = (x1, y1, x2, y2) => `C${(x1 + x2) / 2},${y1} ${(x1 + x2) / 2},${y2} ${x2},${y2}`
const edge = (x1, y1, x2, y2) => svg('path', { class: 'edge', d: `M${x1},${y1}${curve(x1, y1, x2, y2)}` })

function namedNodes({ calls, chain, width }, x, top, middle) {
  const box = { x, width, height: NODE.height, rx: 7 }
  const [before, after] = [x - GRAPH.gap / 2, x + width + GRAPH.gap / 2]
  if (!calls.length) return [edge(before, middle, after, middle), svg('rect', { ...box, y: top, class: 'unreached' })]
  return calls.map((call, index) => {
    const y = top + index * (NODE.height + NODE.gap)
    const centre = y + NODE.height / 2
    return [
      chain && index > 0 ? edge(x + width / 2, y - NODE.gap, x + width / 2, y) : edge(before, middle, x, centre),
      (!chain || index === calls.length - 1) && edge(x + width, centre, after, middle),
      svg(
        'g',
        { class: `node ${toneOf(call.status)}`, ...pressable(describe(call), () => openCall(call)) },
        svg('title', {}, describe(call)),
        svg('rect', { ...box, y }),
        svg('text', { x: x + 10, y: centre, class: 'mark' }, SIGNS[toneOf(call.status)]),
        svg('text', { x: x + 26, y: centre }, fitted(call.label, FONTS.node, width - NODE.padding)),
      ),
    ]
  })
}

function speckBlock({ calls, pitch, across, width, height }, x, top, middle, phase) {
  const funnel = (tip, side) =>
    svg('path', {
      class: 'funnel',
      d: `M${tip},${middle}${curve(tip, middle, side, top)}V${top + height}${curve(side, top + height, tip, middle)}`,
    })
  const size = pitch * 0.8
  const specks = calls.map((call, index) =>
    speck(call, {
      class: `speck ${call.status === 'completed' ? '' : toneOf(call.status)}`,
      x: x + (index % across) * pitch + pitch * 0.1,
      y: top + Math.floor(index / across) * pitch + pitch * 0.1,
      width: size,
      height: size,
      rx: size / 4,
    }),
  )
  const listed = pressable(`List the calls of ${phase}`, () => showPhase(phase))
  return svg(
    'g',
    { class: phaseColour(phase), ...listed },
    funnel(x - GRAPH.gap / 2, x - 2),
    funnel(x + width + GRAPH.gap / 2, x + width + 2),
    specks,
  )
}

function graphSection() {
  const phases = run.phases.map(title => {
    const calls = currentCalls.filter(call => call.phase === title)
    return { title, calls, columns: columnsOf(calls).map(measure) }
  })
  const tallest = Math.max(...phases.flatMap(phase => phase.columns.map(column => column.height)))
  const middle = GRAPH.top + tallest / 2
  const joint = at => svg('circle', { class: 'joint', cx: at - GRAPH.gap / 2, cy: middle, r: 4 })
  let x = GRAPH.gap / 2 + GRAPH.margin / 2
  const [shapes, joints] = [[], [joint(x)]]
  for (const { title, calls, columns } of phases) {
    const failed = calls.filter(call => call.status === 'failed').length
    const drawn = columns.reduce((sum, column) => sum + column.calls.length, 0)
    const shown = (drawn < calls.length ? `${number(drawn)} of ` : '') + count(calls.length, 'call')
    const tally = calls.length ? shown + (failed ? `, ${number(failed)} failed` : '') : 'no calls'
    const span = columns.reduce((sum, column) => sum + column.width + GRAPH.gap, -GRAPH.gap)
    const heading = fitted(title, FONTS.phase, span + GRAPH.gap - 12)
    shapes.push(
      svg('text', { x, y: 16, class: 'phase' }, svg('title', {}, title), heading),
      svg('rect', { x, y: 24, width: span, height: 2, class: `span ${phaseColour(title)}` }),
      svg('text', { x, y: 43, class: 'tally' }, tally),
    )
    for (const column of columns) {
      shapes.push((column.pitch ? speckBlock : namedNodes)(column, x, middle - column.height / 2, middle, title))
      x += column.width + GRAPH.gap
      joints.push(joint(x))
    }
  }
  const [width, height] = [x - GRAPH.gap / 2 + GRAPH.margin / 2, GRAPH.top + tallest + GRAPH.margin / 2]
  const drawing = svg('svg', { class: 'graph', viewBox: `0 0 ${width} ${height}`, role: 'group' }, shapes, joints)
  // It shrinks a little to fit, and scrolls rather than become too small to read.
  Object.assign(drawing.style, { maxWidth: `${width}px`, minWidth: `${width * 0.72}px` })
  const hint = 'How the work fanned out and in, phase by phase.'
  return section('graph', 'Graph', hint, h('div', { class: 'card scrolls' }, drawing))
}
