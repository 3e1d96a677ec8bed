const drawer = document.querySelector('dialog')

const entries = list =>
  h('ol', { class: 'transcript' }, list.map(({ kind, who, text }) => h('li', { class: kind }, h('h4', {}, who), block(text))))
const part = (title, ...children) => h('div', { class: 'part' }, h('h3', {}, title), children)
const sharedText = (title, index) => index !== null && disclosure({}, title, () => block(run.shared[index]))

/** Shows one call. The arrow keys then step through `among`. */
function openCall(call, among = run.calls) {
  const neighbour = step => among[among.indexOf(call) + step]
  const go = step => neighbour(step) && openCall(neighbour(step), among)
  const stepper = (step, label, arrow) =>
    h('button', { type: 'button', 'aria-label': label, disabled: !neighbour(step), onclick: () => go(step) }, arrow)
  const known = [['Phase', call.phase], ['Model', call.model], ['Time', call.time], ['Cost', call.price]]
  const content = h(
    'div',
    { class: 'content', tabindex: -1 },
    run.simulated && notice('unsure', run.simulated),
    call.earlier && notice('idle', 'An earlier attempt made this call, and the latest did not use it.'),
    facts([...known.filter(([, value]) => value), ...call.facts]),
    call.error !== null && part('Error', notice('bad', call.error)),
    call.status === 'completed' && part('Result', call.experiment ? experimentView(call.experiment) : block(call.result)),
    part('Prompt', block(call.prompt), sharedText('System prompt', call.system), sharedText('Options', call.options)),
    part('Policy', facts(call.policy), sharedText('In full', call.rules)),
    call.transcript.length > 0 && part('Transcript', entries(call.transcript)),
    call.rejected.length > 0 && part('Results that were sent back', entries(call.rejected)),
  )
  drawer.replaceChildren(
    h(
      'header',
      {},
      h('h2', { id: 'call-title' }, h('span', { class: 'detail' }, `#${call.id} `), call.label),
      pill(call.status),
      stepper(-1, 'Previous call', '←'),
      stepper(1, 'Next call', '→'),
      h('button', { type: 'button', onclick: () => drawer.close() }, 'Close'),
    ),
    content,
  )
  drawer.onkeydown = event => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key]
    if (step && !(event.altKey || event.metaKey || event.shiftKey)) go(step)
  }
  if (!drawer.open) drawer.showModal()
  content.focus()
}

drawer.addEventListener('pointerdown', event => event.target === drawer && drawer.close())
