// What steers a run: its questions, and the buttons that stop it or one of its calls.

const GRANT_CHOICES = new Map([
  ['agent', 'Allow for this agent'],
  ['yes', 'Allow for the run'],
  ['no', 'Refuse'],
])
/** The commands that are under way or were taken, by path. Each is sent once. */
const sent = new Set()
/** Why the last command was not taken. */
let refusal = null

async function command(path, text = '', query = '') {
  sent.add(path)
  refusal = null
  draw()
  try {
    await request(path + query, text)
  } catch (error) {
    sent.delete(path)
    refusal = `That was not done. ${error.message}`
    draw()
  }
  hurry()
}

const isBlocked = path => sent.has(path) || trouble !== null

function stopButton(path, label, warning) {
  const onclick = () => confirm(warning) && command(path)
  return h('button', { type: 'button', class: 'stop bad', disabled: isBlocked(path), onclick }, sent.has(path) ? 'Stopping…' : label)
}

function questionCard({ id, call, text, choices, grant }) {
  const path = `questions/${id}/answer`
  const disabled = isBlocked(path)
  // The second half of a double click could meet the next question, which nobody has read.
  const choose = (label, index) =>
    h('button', { type: 'button', disabled, onclick: event => event.detail < 2 && command(path, '', `?choice=${index}`) }, label)
  function onsubmit(event) {
    event.preventDefault()
    command(path, event.target.elements.answer.value)
  }
  const buttons = grant
    ? [...GRANT_CHOICES].map(([choice, label]) => choices.includes(choice) && choose(label, choices.indexOf(choice)))
    : choices.map(choose)
  const field = [
    h('input', { name: 'answer', required: true, autocomplete: 'off', 'aria-label': 'Your answer', placeholder: 'Your answer' }),
    h('button', { disabled }, 'Answer'),
  ]
  return h(
    'form',
    { class: 'question unsure', 'data-key': id, 'aria-label': 'Question', onsubmit },
    h('h3', {}, grant ? ['A request for the grant ', h('code', {}, grant)] : 'The workflow asks', callLink(call)),
    h('p', { tabindex: 0 }, text),
    h('div', { class: 'actions' }, choices.length ? buttons : field),
  )
}

const refusalNotice = () => refusal && h('div', { class: 'notice bad', role: 'alert', 'data-key': 'refusal' }, refusal)

const quotaNotice = ({ reason, until }) =>
  notice('unsure', h('strong', {}, 'Waiting for quota. '), `${reason}. The next try is at ${moment(until)}.`)

/** How many calls have each status. Each number leads to them. */
function progress() {
  const byStatus = Map.groupBy(currentCalls, call => call.status)
  const tally = status =>
    byStatus.has(status) &&
    link({ at: 'calls', status, q: null, phase: null }, { class: `pill ${toneOf(status)}`, 'data-key': status }, `${number(byStatus.get(status).length)} ${status}`)
  return h('p', { class: 'progress' }, ['failed', 'running', 'queued', 'completed'].map(tally))
}

function runControls() {
  const warning = `Stop this run? Nothing that is done is lost, and you can go on with: flowrun resume ${run.id}`
  const stop = run.status === 'running' && h('div', { class: 'actions', 'data-key': 'stop' }, progress(), stopButton('stop', 'Stop the run', warning))
  return [stop, refusalNotice(), run.quotas.map(quotaNotice), run.questions.map(questionCard)]
}

function callControls(call) {
  const noun = call.kind === 'agent' ? 'agent' : 'step'
  const warning = `Stop #${call.id} ${clip(call.label, 80)}? The ${noun} fails, the run goes on, and a resume does not repeat it.`
  const isGoing = call.status === 'running' || call.status === 'queued'
  // The open call covers the page, so the questions of others come here too.
  const own = run.questions.filter(one => one.call === call.id)
  const others = run.questions.length - own.length
  return [
    troubleNotice(),
    refusalNotice(),
    others > 0 && notice('unsure', link({ at: 'run-controls' }, {}, `The run waits on ${count(others, own.length ? 'other question' : 'question')}`)),
    own.map(questionCard),
    isGoing && h('div', { class: 'actions', 'data-key': 'stop' }, stopButton(`calls/${call.id}/stop`, `Stop this ${noun}`, warning)),
  ]
}
