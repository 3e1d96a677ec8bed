const TIMELINE = { named: 24, row: 26, height: 300, axis: 26 }
const TICK_STEPS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600]

function tickLabel(seconds, step) {
  if (step >= 3600) return `${seconds / 3600}h`
  return step >= 60 ? `${seconds / 60}m` : `${Number(seconds.toFixed(2))}s`
}

/** Gives each bar the first lane that is free, so the lanes in use show how many ran at once. */
function lanesOf(bars) {
  const freeAt = []
  return bars.map(bar => {
    const free = freeAt.findIndex(time => time <= bar.start)
    const lane = free < 0 ? freeAt.length : free
    freeAt[lane] = bar.end
    return lane
  })
}

function timeAxis(total, height, percent) {
  const most = innerWidth > 700 ? 9 : 4
  const step = TICK_STEPS.find(size => total / size <= most) ?? Math.ceil(total / most / 3600) * 3600
  const rule = (time, kind) => svg('line', { class: kind, x1: percent(time), x2: percent(time), y1: 0, y2: height + 6 })
  const ticks = Array.from({ length: Math.floor(total / step) + 1 }, (_, index) => [
    rule(index * step, 'rule'),
    svg('text', { class: 'tick', x: percent(index * step), y: height + 20 }, tickLabel(index * step, step)),
  ])
  return [ticks, run.timeline.ends.slice(0, -1).map(time => rule(time, 'resumed'))]
}

function timelineSection() {
  const calls = [...new Set(run.timeline.bars.map(bar => callsById.get(bar.call)))]
  if (!calls.length) return null
  const named = calls.length <= TIMELINE.named
  const lanes = named ? run.timeline.bars.map(bar => calls.indexOf(callsById.get(bar.call))) : lanesOf(run.timeline.bars)
  const laneCount = lanes.reduce((most, lane) => Math.max(most, lane + 1), 0)
  const pitch = named ? TIMELINE.row : Math.min(18, TIMELINE.height / laneCount)
  const thickness = named ? 12 : pitch > 4 ? pitch * 0.75 : Math.max(pitch, 0.5)
  const total = Math.max(run.timeline.ends.at(-1), 0.01)
  const percent = time => `${(100 * time) / total}%`
  const thinnest = total / (innerWidth > 700 ? 400 : 80)
  // An outline parts a bar from the next, but would paint over a small one.
  const outline = bar => (pitch > 4 && bar.end - bar.start > 2 * thinnest ? 'parted' : '')
  const colour = call => (call.status === 'failed' ? 'bad' : phaseColour(call.phase))
  const bars = run.timeline.bars.map((bar, index) =>
    speck(callsById.get(bar.call), {
      class: `speck ${colour(callsById.get(bar.call))} ${outline(bar)}`,
      x: percent(bar.start),
      width: percent(Math.max(bar.end - bar.start, thinnest)),
      y: lanes[index] * pitch + (pitch - thickness) / 2,
      height: thickness,
      rx: Math.min(3, thickness / 4),
    }),
  )
  // Failures are drawn last, so that no neighbour hides one.
  bars.sort((a, b) => a.classList.contains('bad') - b.classList.contains('bad'))
  const height = laneCount * pitch
  const size = { width: '100%', height: height + TIMELINE.axis }
  const about = { role: 'img', 'aria-label': `When each of ${count(calls.length, 'call')} ran` }
  const name = call => h('button', { type: 'button', class: 'link', onclick: () => openCall(call) }, call.label)
  const key = (colour, text) => h('span', { class: colour }, h('i'), clip(text, 40))
  const legend = [
    run.phases.filter(phase => calls.some(call => call.phase === phase)).map(phase => key(phaseColour(phase), phase)),
    calls.some(call => call.status === 'failed') && key('bad', 'failed'),
  ]
  const resumes = run.timeline.ends.length > 1 ? ' A dashed line is a resume; the pause before it is left out.' : ''
  return section(
    'timeline',
    'Timeline',
    (named || laneCount === 1 ? '' : `Up to ${number(laneCount)} calls ran at once.`) + resumes,
    h(
      'div',
      { class: 'card' },
      h('div', { class: 'legend' }, legend),
      h(
        'div',
        { class: 'timeline' },
        named && h('div', { class: 'names' }, calls.map(name)),
        svg('svg', { ...size, ...about }, timeAxis(total, height, percent), bars),
      ),
    ),
  )
}
