const TIMELINE = { named: 24, row: 26, height: 300, axis: 26 }
const TICK_STEPS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600]

function tickLabel(seconds, step) {
  if (step >= 3600) return `${seconds / 3600}h`
  return step >= 60 ? `${seconds / 60}m` : `${Number(seconds.toFixed(2))}s`
}

/** Gives each call the first lane that is free, so the lanes in use show how many ran at once. */
function lanesOf(calls) {
  const freeAt = []
  return calls.map(call => {
    const free = freeAt.findIndex(time => time <= call.start)
    const lane = free < 0 ? freeAt.length : free
    freeAt[lane] = call.end
    return lane
  })
}

function timeAxis(total, height, percent) {
  const step = TICK_STEPS.find(size => total / size <= 9) ?? Math.ceil(total / 9 / 3600) * 3600
  const rule = (time, kind) => svg('line', { class: kind, x1: percent(time), x2: percent(time), y1: 0, y2: height + 6 })
  const ticks = Array.from({ length: Math.floor(total / step) + 1 }, (_, index) => [
    rule(index * step, 'rule'),
    svg('text', { class: 'tick', x: percent(index * step), y: height + 20 }, tickLabel(index * step, step)),
  ])
  return [ticks, run.attempts.slice(0, -1).map(time => rule(time, 'resumed'))]
}

function timelineSection() {
  const calls = run.calls.filter(call => call.start !== null).sort((a, b) => a.start - b.start)
  if (!calls.length) return null
  const named = calls.length <= TIMELINE.named
  const lanes = named ? calls.map((_, index) => index) : lanesOf(calls)
  const laneCount = lanes.reduce((most, lane) => Math.max(most, lane + 1), 0)
  const pitch = named ? TIMELINE.row : Math.min(18, TIMELINE.height / laneCount)
  const thickness = named ? 12 : pitch > 4 ? pitch * 0.75 : Math.max(pitch, 0.5)
  const total = Math.max(run.attempts.at(-1), 0.01)
  const percent = time => `${(100 * time) / total}%`
  // An outline parts a bar from the next, but would paint over a small one.
  const outline = call => (pitch > 4 && call.end - call.start > total / 200 ? 'parted' : '')
  const bars = calls.map((call, index) =>
    speck(call, {
      class: `speck ${call.status === 'failed' ? 'bad' : phaseColour(call.phase)} ${outline(call)}`,
      x: percent(call.start),
      width: percent(Math.max(call.end - call.start, total / 400)),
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
  const resumes = run.attempts.length > 1 ? ' A dashed line is a resume; the pause before it is left out.' : ''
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
