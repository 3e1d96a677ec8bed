const COLOURED_ROWS = 2000
const DIFF_TONES = [[/^(\+\+\+ |--- |@@|diff )/, 'idle'], [/^\+/, 'good'], [/^-/, 'bad']]

function diffBlock(diff) {
  const rows = diff.trimEnd().split('\n')
  if (rows.length > COLOURED_ROWS) return block(diff)
  const row = text => h('span', { class: DIFF_TONES.find(([start]) => start.test(text))?.[1] }, `${text}\n`)
  return h('pre', { class: 'diff', tabindex: 0 }, rows.map(row))
}

const pane = (caption, content) => h('figure', { class: 'pane' }, h('figcaption', {}, caption), content)

function reproduction(script) {
  async function copy({ target: button }) {
    try {
      await navigator.clipboard.writeText(script)
      button.textContent = 'Copied'
    } catch {
      // A browser may keep the clipboard from a local file.
      getSelection().selectAllChildren(button.closest('.pane').querySelector('pre'))
      button.textContent = 'Selected: copy it now'
    }
  }
  return pane(['A script for bash', h('button', { type: 'button', class: 'link', onclick: copy }, 'Copy')], block(script))
}

function experimentView({ call, command, cwd, files, outcome, reason, control, diff, arms, reproduce }, from = {}) {
  const file = ([path, text]) => pane(['File', h('code', {}, path)], block(text.trimEnd()))
  const arm = ({ title, ending, passed, output }) =>
    pane([title, pill(ending, passed ? 'good' : 'bad')], output ? block(output) : h('pre', { class: 'none' }, '(no output)'))
  const setup = [...Object.entries(files).map(file), pane(`Control: ${control}`, diff && diffBlock(diff))]
  return h(
    'div',
    { class: 'experiment' },
    h(
      'div',
      { class: 'verdict' },
      h('h4', {}, 'Experiment', callLink(call, from)),
      pill(outcome, { fails: 'bad', passes: 'good' }[outcome] ?? 'unsure'),
      h('p', {}, reason),
    ),
    pane(cwd ? `Command, in ${cwd}` : 'Command', block(command)),
    h('div', { class: 'panes' }, setup),
    arms.length > 0 && h('div', { class: 'panes arms' }, arms.map(arm)),
    reproduce && disclosure({ class: 'reproduce' }, 'Reproduce it with no flowrun', () => reproduction(reproduce)),
  )
}
