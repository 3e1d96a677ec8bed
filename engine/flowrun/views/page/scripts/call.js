const drawer = document.querySelector('dialog')
const detailsOf = latestAnswer(id => host.details(id))
/** The place at which the drawer was last drawn, and whether its call's details had come. */
let drawnAt = {}

const entries = list =>
  h('ol', { class: 'transcript' }, list.map(({ kind, who, text }) => h('li', { class: kind }, h('h4', {}, who), block(text))))
const part = (id, title, ...children) => h('div', { class: 'part', id }, h('h3', {}, title), children)
const foldedText = (title, text) => text && disclosure({}, title, () => block(text))

/** Opens a call from outside the list, so the list's filters do not bind the arrow keys. */
const openCall = call => visit({ call: call.id, among: FILTERS.some(name => place[name]) && 'all' })

/** The calls that the arrow keys step through. */
function neighbours(call) {
  const ofFinding = findingById(place.finding)?.calls
  if (ofFinding?.includes(call.id)) return ofFinding.map(id => callsById.get(id))
  return place.among ? run.calls : foundCalls(call).calls
}

function waysBack(call) {
  const way = ({ id, names, title }) =>
    link({ finding: id }, { class: 'way-back' }, `← ${capital(names[0] ?? 'finding')}: `, h('bdi', {}, clip(title, 120)))
  const owners = run.verdicts?.findings.filter(one => one.calls.includes(call.id)) ?? []
  const current = owners.find(one => one.id === place.finding)
  return (current ? [current] : owners.slice(0, 3)).map(way)
}

function callParts(call, { experiment, result, prompt, folded, policy, transcript, rejected }) {
  return [
    call.status === 'completed' && part('call-result', 'Result', experiment ? experimentView(experiment) : block(result)),
    part('prompt', 'Prompt', block(prompt), foldedText('System prompt', folded.system), foldedText('Options', folded.options)),
    transcript.length > 0 && part('transcript', 'Transcript', entries(transcript)),
    rejected.length > 0 && part('sent-back', 'Results that were sent back', entries(rejected)),
    part('policy', 'Policy', facts(policy), foldedText('In full', folded.rules)),
  ]
}

function callView(call) {
  const { value: details, error } = detailsOf(call.id)
  const among = neighbours(call)
  const index = among.indexOf(call)
  const step = by => among[index + by] && go({ ...place, call: among[index + by].id })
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
      waysBack(call),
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
        placeInGraph(call),
        call.error !== null && part('error', 'Error', notice('bad', call.error)),
        details ? callParts(call, details) : !error && h('p', { class: 'empty' }, 'Loading…'),
      ),
    ),
  ]
}

function drawCall() {
  const [call, before] = [callsById.get(Number(place.call)), drawnAt]
  drawnAt = call ? { ...place, loaded: Boolean(detailsOf(call.id).value) } : {}
  if (!call) return before.call && leaveCall(before)
  patch(drawer, callView(call))
  if (!drawer.open) drawer.showModal()
  const content = drawer.querySelector('.content')
  if (!before.call || !drawer.contains(document.activeElement)) content.focus()
  if (before.call !== place.call) content.scrollTop = 0
  const hasJustCome = drawnAt.loaded && !(before.loaded && before.call === place.call)
  if (hasJustCome && place.at === 'transcript') document.getElementById('transcript')?.scrollIntoView()
}

/** The focus goes to the vote or row of the call that was last shown, which may be far from the first. */
function leaveCall({ call, at }) {
  drawer.close()
  const [id, finding] = [Number(call), findingById(place.finding)]
  if (finding) return showFinding(finding).querySelector(`[data-call="${id}"]`)?.focus()
  const index = at === 'calls' ? foundCalls().calls.indexOf(callsById.get(id)) : -1
  if (index < 0) return
  wantRow('call-rows', index)
  draw()
  focusWithin(document.getElementById('call-rows').children[index])
}

const closeCall = () => go({ at: place.at === 'calls' && 'calls', finding: place.finding })

drawer.addEventListener('pointerdown', event => event.target === drawer && closeCall())
drawer.addEventListener('cancel', closeCall)
