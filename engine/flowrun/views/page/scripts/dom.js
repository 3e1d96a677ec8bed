'use strict'
// These files are joined into one script. A run's text only ever becomes text nodes and attribute values.

const TONES = {
  completed: 'good',
  passed: 'good',
  fixed: 'good',
  dismissed: 'idle',
  confirmed: 'good',
  failed: 'bad',
  rejected: 'bad',
  running: 'busy',
  queued: 'idle',
  abandoned: 'idle',
}
const SIGNS = { good: '✓', bad: '✕', busy: '▸', idle: '·', unsure: '?' }
const PHASE_COLOURS = 6

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') (element.handlers ??= {})[name] = element[name] = value
    else if (value !== false && value != null) element.setAttribute(name, value === true ? '' : value)
  }
  for (const child of children.flat(3)) if (child) element.append(child)
  return element
}

const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children)
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children)

const toneOf = status => (Object.hasOwn(TONES, status) ? TONES[status] : 'unsure')
const number = value => value.toLocaleString('en')
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? '' : 's'}`
const capital = word => word[0].toUpperCase() + word.slice(1)
const phaseColour = phase => `phase-${run.phases.indexOf(phase) % PHASE_COLOURS}`
const describe = call => [`#${call.id} ${call.label}`, call.status, call.time, call.price].filter(Boolean).join(' · ')

function asText(value) {
  if (typeof value === 'string') return value
  const spread = JSON.stringify(value, null, 2)
  return spread.length > 200 ? spread : spread.replace(/\n */g, ' ')
}

function clip(text, most) {
  const letters = [...text.slice(0, most * 2)]
  return letters.length > most ? `${letters.slice(0, most - 1).join('')}…` : text
}

const sign = (status, tone = toneOf(status)) =>
  h('span', { class: `sign ${tone}`, role: 'img', 'aria-label': status }, SIGNS[toneOf(status)])
const pill = (status, tone = toneOf(status)) => h('span', { class: `pill ${tone}` }, status)
const block = text => h('pre', { tabindex: 0 }, text)
const fact = text => h('dd', {}, text.trim().includes('\n') ? block(text) : text)
const facts = pairs =>
  pairs.length > 0 &&
  h('dl', { class: 'facts' }, pairs.map(([name, value]) => [h('dt', {}, name), fact(asText(value))]))

const callLink = (id, change = {}, text = `#${id}`) =>
  id !== null && link({ call: id, ...change }, { class: 'call', 'data-call': id, title: callsById.get(id).label }, text)

function section(id, title, hint, ...children) {
  const heading = h('div', { class: 'heading' }, h('h2', {}, title), hint && h('p', {}, hint))
  return h('section', { id, 'aria-label': title, tabindex: -1 }, heading, children)
}

/** Its content is built when it is first opened. */
function disclosure(attributes, summary, content) {
  const ontoggle = ({ target }) => target.open && unfold(target)
  const element = h('details', { ...attributes, ontoggle }, h('summary', {}, summary))
  element.lazyContent = content
  if (attributes.open) unfold(element)
  return element
}

function unfold(details) {
  details.open = true
  if (details.children.length === 1 && details.lazyContent) fill(details, {}, [details.lazyContent()])
}

/** How many rows the reader has asked for, by the id of their list. */
let rowsWanted = new Map()

/** Fills `list`, which has an id, a page at a time, and gives the button that adds the next page. */
function paged(list, items, render, size) {
  const shown = Math.max(size, rowsWanted.get(list.id) ?? 0)
  fill(list, {}, items.slice(0, shown).map(render))
  function onclick() {
    rowsWanted.set(list.id, shown + size * 4)
    draw()
    focusWithin(document.getElementById(list.id).children[shown])
  }
  const left = items.length - shown
  return left > 0 && h('button', { type: 'button', class: 'more', onclick }, `Show more (${number(left)} left)`)
}

const wantRow = (id, index) => rowsWanted.set(id, Math.max(index + 1, rowsWanted.get(id) ?? 0))
const focusWithin = row => row?.querySelector('summary, a, button')?.focus()
const isTyping = ({ target }) => target.matches('input, textarea, select')

/** The attributes that make a drawn shape act as a button. */
const pressable = (label, act) => ({
  tabindex: 0,
  role: 'button',
  'aria-label': label,
  onclick: act,
  onkeydown: event => {
    if (event.key !== 'Enter' && event.key !== ' ') return
    event.preventDefault()
    act(event)
  },
})

/** One of many small shapes that stand for a call. The list of calls is the keyboard's way to them. */
function speck(call, attributes) {
  const onclick = event => {
    event.stopPropagation()
    openCall(call)
  }
  return svg('rect', { ...attributes, onclick }, svg('title', {}, describe(call)))
}
