const drawer = document.querySelector('dialog')
const detailsOf = latestAnswer(id => host.details(id))
/** The place at which the drawer was last drawn. */
let drawnAt = {}

const entries = list =>
  h('ol', { class: 'transcript' }, list.map(({ kind, who, text }) => h('li', { class: kind }, h('h4', {}, who), block(text))))
const part = (id, title, ...children) => h('div', { class: 'part', id }, h('h3', {}, title), children)
const foldedText = (title, text) => text && disclosure({}, title, () => block(text))

/** Opens a call from outside the list, so the list's filters do not bind the arrow keys. */
const openCall = call => visit({ call: call.id, among: FILTERS.some(name => place[name]) && 'all' })

/** The calls that the arrow keys step through. */
const neighbours = call => (place.among ? run.calls : foundCalls(call).calls)

function callParts(call, { experiment, result, prompt, folded, policy, transcript, rejected }) {
  return [
    call.status === 'completed' && part('call-result', 'Result', experiment ? experimentView(experiment) : block(result)),
    part('prompt', 'Prompt', block(prompt), foldedText('System prompt', folded.system), foldedText('Options', folded.options)),
    part('policy', 'Policy', facts(policy), foldedText('In full', folded.rules)),
    transcript.length > 0 && part('transcript', 'Transcript', entries(transcript)),
    rejected.length > 0 && part('sent-back', 'Results that were sent back', entries(rejected)),
  ]
}

function callView(call) {
  const { value: details, error } = detailsOf(call.id)
  const among = neighbours(call)
  const index = among.indexOf(call)
  const step = by => among[index + by] && go({ ...place, at: place.at === 'calls' && 'calls', call: among[index + by].id }, 'call')
  // A disabled button would lose the focus.
  const stepper = (by, label, arrow) =>
    h('button', { type: 'button', 'aria-label': label, 'aria-disabled': !among[index + by] && 'true', onclick: () => step(by) }, arrow)
  drawer.onkeydown = event => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key]
    if (by && !(event.altKey || event.ctrlKey || event.metaKey || event.shiftKey || isTyping(event))) step(by)
  }
  const known = [['Phase', call.phase], ['Model', call.model], ['Time', call.time], ['Cost', call.price]]
  return [
    h(
      'header',
      {},
      h('h2', { id: 'call-title' }, h('span', { class: 'detail' }, `#${call.id} `), call.label),
      pill(call.status),
      h('span', { class: 'detail position' }, `${number(index + 1)} of ${number(among.length)}`),
      stepper(-1, 'Previous call', '←'),
      stepper(1, 'Next call', '→'),
      h('button', { type: 'button', onclick: closeCall }, 'Close'),
    ),
    h(
      'div',
      { class: 'content', tabindex: -1 },
      h(
        'div',
        { 'data-key': call.id },
        h('div', { id: 'call-controls' }, host.callControls?.(call)),
        run.simulated && notice('unsure', run.simulated),
        call.earlier && notice('idle', 'An earlier attempt made this call, and the latest did not use it.'),
        error && notice('bad', `This call could not be read: ${error}`),
        facts([...known.filter(([, value]) => value), ...(details?.facts ?? [])]),
        call.error !== null && part('error', 'Error', notice('bad', call.error)),
        details ? callParts(call, details) : !error && h('p', { class: 'empty' }, 'Loading…'),
      ),
    ),
  ]
}

function drawCall() {
  const [call, before] = [callsById.get(Number(place.call)), drawnAt]
  drawnAt = call ? place : {}
  if (!call) return before.call && leaveCall(before)
  patch(drawer, callView(call))
  const content = drawer.querySelector('.content')
  if (before.call !== place.call) content.scrollTop = 0
  if (!drawer.open) drawer.showModal()
  if (!before.call || !drawer.contains(document.activeElement)) content.focus()
}

/** The focus goes to the row of the call that was last shown, which may be far from the first. */
function leaveCall({ call, among }) {
  drawer.close()
  const index = foundCalls().calls.indexOf(callsById.get(Number(call)))
  if (among || index < 0 || place.at !== 'calls') return
  wantRow('call-rows', index)
  draw()
  focusWithin(document.getElementById('call-rows').children[index])
}

const closeCall = () => go({ at: place.at === 'calls' && 'calls' })

drawer.addEventListener('pointerdown', event => event.target === drawer && closeCall())
drawer.addEventListener('cancel', closeCall)
