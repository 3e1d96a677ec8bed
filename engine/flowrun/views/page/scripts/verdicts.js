const WORST_FIRST = { faults: ['confirmed', 'unverified', 'rejected'], claims: ['rejected', 'unverified', 'confirmed'] }
const CLOSED = ['fixed', 'dismissed']
const SEVERITIES = [['p0', 'critical'], ['p1', 'high'], ['p2', 'medium'], ['p3', 'low']]
const FINDINGS_OPEN = 8
const SUMMARY_UNFOLDED = 700
const PROSE_TAGS = new Set('p ul ol li em strong code pre br blockquote table thead tbody tr th td'.split(' '))
const BASIS_MEANINGS = {
  check: 'A command decided it',
  experiment: 'The engine ran a command whose result flips under a control',
  reading: 'Agents judged it by what they read and ran',
}

// A confirmed fault is no good news, and a rejected one no bad.
const FAULT_TONES = new Map([['confirmed', 'bad'], ['rejected', 'idle'], ['fixed', 'good'], ['dismissed', 'idle']])
const newsOf = outcome => (run.verdicts.faults && FAULT_TONES.get(outcome)) || toneOf(outcome)

const findingById = id => run.verdicts?.findings.find(one => one.id === id)
const findingsOf = group => run.verdicts.findings.filter(one => one.group === group).sort((a, b) => mildness(a) - mildness(b))
const hasBadFindings = () => run.verdicts?.findings.some(one => ['bad', 'unsure'].includes(newsOf(one.group)))

function mildness({ severity, fix }) {
  const rank = SEVERITIES.findIndex(names => names.includes(severity.toLowerCase()))
  return (fix === 'FIXED' ? SEVERITIES.length : 0) + (rank < 0 ? 2 : rank)
}

function prose({ tag, text, children }) {
  if (tag === 'text') return text
  return h(tag === 'h' ? 'h4' : PROSE_TAGS.has(tag) ? tag : 'span', {}, text, children.map(prose))
}

function citation({ source, quote, checked, output, caveat, changed, scratch }) {
  const meaning = checked ? 'The record of this run bears it out' : 'The record of this run does not bear it out'
  const state = h('span', { class: checked ? 'good' : 'unsure', title: meaning }, checked ? '✓ checked' : '? not checked')
  return h(
    'figure',
    { class: 'citation' },
    h('figcaption', {}, h('code', {}, source), state),
    caveat && h('p', { class: 'caveat unsure' }, capital(caveat)),
    quote && block(quote),
    output && (quote ? disclosure({}, 'Output', () => block(output)) : block(output)),
    changed && disclosure({}, 'The change', () => diffBlock(changed)),
    scratch && disclosure({}, "The agent's own files", () => diffBlock(scratch)),
  )
}

const remarkList = (remarks, from) =>
  remarks.length > 0 &&
  h(
    'dl',
    { class: 'facts' },
    remarks.map(({ name, call, text }) => [h('dt', {}, capital(name), callLink(call, from)), fact(text)]),
  )

const vote = ({ voter, outcome, reason, call, remarks, evidence, rest }, from) =>
  h(
    'div',
    { class: 'vote' },
    h(
      'div',
      { class: 'voter' },
      h('strong', {}, voter, ' ', callLink(call, { ...from, at: 'transcript' }, `Transcript #${call}`)),
      pill(outcome, newsOf(outcome)),
    ),
    reason && h('p', {}, reason),
    remarkList(remarks, from),
    facts(Object.entries(rest)),
    evidence.map(citation),
  )

/** What a reader must see with the finding still folded. */
function grounds({ key, standing, group, basis, borne_out, dissent, fix }) {
  const basisTone = !borne_out ? 'unsure' : basis === 'reading' ? 'idle' : 'busy'
  const pills = [
    standing && pill(capital(standing), newsOf(group)),
    key && h('span', { class: 'pill idle' }, `Id: ${key}`),
    basis && h('span', { class: `pill basis ${basisTone}`, title: BASIS_MEANINGS[basis] }, `Basis: ${basis}`),
    dissent && h('span', { class: 'pill dissent unsure' }, `Dissent: ${dissent}`),
    fix && pill(`Fix: ${fix}`, fix === 'FIXED' ? 'good' : 'idle'),
  ]
  return pills.some(Boolean) && h('span', { class: 'grounds' }, pills)
}

function finding(one, open) {
  const { id, names, title, group, severity, path, line, reason, experiment, remarks, votes, evidence, rest } = one
  const from = { finding: id }
  const ballot = cast =>
    h('i', { class: newsOf(cast.outcome), title: `${cast.voter}: ${cast.outcome}` }, SIGNS[toneOf(cast.outcome)])
  const summary = [
    sign(group, newsOf(group)),
    h(
      'span',
      { class: 'what' },
      names.map(name => h('span', { class: 'name' }, capital(name))),
      severity && h('span', { class: 'severity' }, severity),
      h('bdi', {}, title),
      path && h('code', {}, line ? `${path}:${line}` : path),
      grounds(one),
    ),
    h('span', { class: 'ballots' }, !CLOSED.includes(group) && votes.map(ballot)),
  ]
  const body = () =>
    h(
      'div',
      { class: 'body' },
      reason && h('p', {}, reason),
      experiment && experimentView(experiment, from),
      remarkList(remarks, from),
      facts(Object.entries(rest)),
      evidence.map(citation),
      votes.length ? h('div', { class: 'votes' }, votes.map(cast => vote(cast, from))) : h('p', { class: 'detail' }, 'No votes.'),
      link(from, { class: 'detail permalink' }, 'Link to this finding'),
    )
  function onclick({ target, currentTarget: element }) {
    if (element.firstChild.contains(target)) go(element.open ? {} : from, 'finding')
  }
  return disclosure({ id: `finding-${id}`, class: 'finding', open, onclick }, summary, body)
}

/** Gives the finding's element, listed and unfolded. */
function showFinding(one) {
  wantRow(`${one.group}-findings`, findingsOf(one.group).indexOf(one))
  draw()
  const element = document.getElementById(`finding-${one.id}`)
  unfold(element)
  return element
}

/** Paper cannot be unfolded, so every finding is. Gives the function that undoes it. */
function unfoldAllFindings() {
  const wanted = new Map(rowsWanted)
  for (const group of [...WORST_FIRST.claims, ...CLOSED]) wantRow(`${group}-findings`, Infinity)
  draw()
  const folded = document.querySelectorAll('.finding:not([open])')
  folded.forEach(unfold)
  return () => {
    for (const element of folded) element.open = false
    rowsWanted = wanted
    draw()
  }
}

function outcomeGroup(outcome, findings, open) {
  const list = h('div', { id: `${outcome}-findings` })
  return h(
    'div',
    { class: 'outcome', id: outcome, tabindex: -1 },
    h('h3', { class: newsOf(outcome) }, capital(outcome), ' ', h('span', {}, number(findings.length))),
    h('div', { class: 'card flush' }, list, paged(list, findings, one => finding(one, open), 8)),
  )
}

function scoreboard(groups) {
  const segment = ([outcome, findings]) => {
    const element = h('i', { class: newsOf(outcome) })
    element.style.flexGrow = findings.length
    return findings.length > 0 && element
  }
  const score = ([outcome, findings]) =>
    findings.length
      ? link({ at: outcome }, { class: newsOf(outcome) }, h('strong', {}, number(findings.length)), ` ${outcome}`)
      : h('a', { class: 'idle' }, h('strong', {}, '0'), ` ${outcome}`)
  return h('div', {}, h('div', { class: 'scores' }, groups.map(score)), h('div', { class: 'split' }, groups.map(segment)))
}

let summaryIsFolded = true

/** A long one is folded, so that the findings stay on the first screen. */
function summaryText(summary, details) {
  const text = h('div', { class: 'prose' }, summary.map(prose), details)
  if (text.textContent.length <= SUMMARY_UNFOLDED) return text
  text.classList.toggle('folded', summaryIsFolded)
  function onclick() {
    summaryIsFolded = !summaryIsFolded
    draw()
  }
  const label = summaryIsFolded ? 'Show the whole summary' : 'Show less'
  return h('div', {}, text, h('button', { type: 'button', class: 'link', onclick }, label))
}

function verdictsSection() {
  if (!run.verdicts) {
    const none = run.status === 'running' ? 'There is no result yet.' : 'The workflow returned no result.'
    const content = run.result === null ? h('p', { class: 'detail' }, none) : block(run.result)
    return section('result', 'Result', '', h('div', { class: 'card' }, content))
  }
  const { summary, findings, suite, rest, faults } = run.verdicts
  const groups = WORST_FIRST[faults ? 'faults' : 'claims'].map(outcome => [outcome, findingsOf(outcome)])
  const details = facts([...(suite ? [['Suite', suite.reason]] : []), ...Object.entries(rest)])
  const open = findings.length <= FINDINGS_OPEN
  return section(
    'verdicts',
    'Verdicts',
    "Experiments and checked evidence come from the run's record. Whether they prove a finding is a judgement.",
    h('div', { class: 'card summary' }, scoreboard(groups), (summary.length || details) && summaryText(summary, details)),
    groups.map(([outcome, members]) => members.length > 0 && outcomeGroup(outcome, members, open)),
    CLOSED.map(state => findingsOf(state).length > 0 && outcomeGroup(state, findingsOf(state), false)),
  )
}
