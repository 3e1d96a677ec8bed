const moment = time => new Date(time).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' })
const notice = (tone, ...children) => h('div', { class: `notice ${tone}`, role: 'note' }, children)

function overview() {
  const stats = run.stats.map(([name, value, detail]) =>
    h('div', {}, h('dt', {}, name), h('dd', {}, value), h('dd', { class: 'detail' }, detail)),
  )
  const verdict = run.verdict && [
    run.verdict.word !== run.headline && h('strong', {}, `Verdict: ${run.verdict.word}. `),
    run.verdict.reason,
  ]
  return h(
    'div',
    { class: 'overview' },
    h(
      'div',
      { class: 'title' },
      h('p', { class: 'detail' }, `Run ${run.id} · ${moment(run.started_at)}`),
      h('h1', {}, h('bdi', {}, run.name), ' ', pill(run.headline), ' ', run.simulated && pill('simulated')),
      h('p', { class: 'lede' }, verdict || run.description),
      run.verdicts?.subject && h('p', { class: 'detail subject' }, `Subject: ${run.verdicts.subject}`),
    ),
    h('dl', { class: 'stats' }, stats),
  )
}

function notices() {
  const going = `The run was still going when this report was made (${moment(run.made_at)}). Make it again to see more.`
  const lost = run.failures.reduce((sum, cause) => sum + cause.calls.length, 0)
  const failed = lost > 0 && [link({ at: 'problems' }, {}, `${count(lost, 'call')} failed`), '. ']
  const dropped = run.dropped.some(loss => loss.fault) && [link({ at: 'problems' }, {}, 'The script dropped work'), '. ']
  const resume = run.resume && ['To go on: ', h('code', {}, run.resume)]
  return [
    run.simulated && notice('unsure', run.simulated),
    run.status === 'running' && run.made_at && notice('busy', going),
    run.error && notice(toneOf(run.status), h('strong', {}, 'Why it stopped'), block(run.error)),
    (dropped || failed || resume) && notice(dropped || failed ? 'bad' : 'idle', dropped, failed, resume),
  ]
}

function causes(title, list, tone) {
  const named = call => h('button', { type: 'button', class: 'link', onclick: () => openCall(call) }, clip(call.label, 40))
  const row = ({ text, who, calls = [] }) =>
    h(
      'li',
      { class: tone },
      h('p', {}, text),
      h(
        'p',
        { class: 'who' },
        who,
        calls.slice(0, 6).map(id => named(callsById.get(id))),
        calls.length > 6 && `and ${number(calls.length - 6)} more`,
      ),
    )
  const rows = h('ul', { class: 'causes', id: title.toLowerCase().replace(' ', '-') })
  return list.length > 0 && h('div', { class: 'card' }, h('h3', {}, title), rows, paged(rows, list, row, 8))
}

function problemsSection() {
  const cards = [
    causes('Unseen files', run.verdicts?.unseen ?? [], 'unsure'),
    causes('Dropped work', run.dropped, 'bad'),
    causes('Failed calls', run.failures, 'bad'),
    causes('Refusals', run.refusals, 'unsure'),
  ]
  return cards.some(Boolean) && section('problems', 'Problems', '', h('div', { class: 'stack' }, cards))
}

function aboutSection() {
  const lines = () => block(run.log.map(one => (one.level === 'warning' ? 'warning: ' : '') + one.text).join('\n'))
  const log = disclosure({ open: run.log.length <= 20 }, `Log (${count(run.log.length, 'line')})`, lines)
  return section('about', 'About', '', h('div', { class: 'card' }, facts(run.about), run.log.length > 0 && log))
}
