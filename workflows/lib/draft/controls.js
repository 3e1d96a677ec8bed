// Finds a drafted test's control: a change to one line of the claim's code under which its assertion flips.
// The changes are guesses made from text. Whether one flips the assertion is found by running it.
import { runExperiment } from '../examiner.js'
import { dedupe } from '../lists.js'
import { shellWord } from '../text.js'
import { indentOf } from './code.js'
import searcher from './search.sh' with { type: 'text' }

const MOST = 60
const SCRIPT = 'flowrun_draft_search.sh'

const SWAPS = {
  '>': '>=', '>=': '>', '<': '<=', '<=': '<', '==': '!=', '!=': '==', '===': '!==', '!==': '===',
  '+': '-', '-': '+', '+=': '-=', '-=': '+=', '*': '+', '/': '//', '//': '/',
  and: 'or', or: 'and', '&&': '||', '||': '&&',
}

/** What the test may expect: the other side of a comparison, or the last argument of an assertion. */
function expectedIn(test) {
  const compared = [...test.matchAll(/(?:===?|!==?|[<>]=| is(?: not)?) (.+)/g)].map(match => match[1])
  const tails = line => [...line.matchAll(/, /g)].map(({ index }) => line.slice(index + 2))
  const passed = (test.match(/equal\(.*/gi) ?? []).flatMap(tails)
  const bare = text => text.replace(/\s+(#|\/\/ ).*|;\s*$/g, '').replace(/, f?(["'`])[^"'`]*\1(?=\)?$)/, '')
  const balanced = text => (text.split(')').length > text.split('(').length ? text.replace(/\)$/, '') : text)
  const whole = text => text.split(/[([{]/).length === text.split(/[)\]}]/).length
  return dedupe([...compared, ...passed].map(bare).map(balanced).filter(whole))
}

/** Each gives the texts that may stand in for a line. The likeliest to flip a test come first. */
function mutations(language, test) {
  const expected = expectedIn(test)
  const lengths = /\blen\(|\.length\b/.test(test) ? expected.filter(value => /^\d+$/.test(value)) : []
  const values = dedupe([...expected, ...lengths.map(language.ofLength), ...language.constants])
  const errors = dedupe(test.match(/\b\w*(Error|Exception)\b/g) ?? (/throws|rejects/.test(test) ? ['Error'] : []))
  const endings = [...values.map(value => `return ${value}`), ...errors.map(language.raising)]
  const isCalled = line => (line.split('(')[0].match(/\w+/g) ?? []).some(word => test.includes(`${word}(`))
  const endAtOnce = (line, next) =>
    language.opensFunction.test(line) ? endings.map(ending => `${line}\n${indentOf(next)}${ending}`) : []
  const each = (line, pattern, change) =>
    [...line.matchAll(pattern)].flatMap(({ 0: found, index }) =>
      change(found).map(other => line.slice(0, index) + other + line.slice(index + found.length)),
    )
  return [
    (line, next) => (isCalled(line) ? endAtOnce(line, next) : []),
    line => each(line, /(?<= )\S+(?= )/g, word => (Object.hasOwn(SWAPS, word) ? [SWAPS[word]] : [])),
    line => each(line, /(?<=(^\S.*? =|=>) )(?!.*=>).*[^{([]$/g, () => values),
    line => (/^\s+\w.*[^:{,([]$/.test(line) ? [indentOf(line) + language.nothing] : []),
    line => each(line, /\b\d+\b/g, digits => [Number(digits) + 1, Number(digits) - 1]),
    (line, next) => endAtOnce(line, next),
    line => each(line, /(?<=\breturn ).+/g, () => values),
  ]
}

/** Changes of one line each, as `{ file, at, text }`. The drafter's own, if it gave one, is first. */
export function candidates({ language, targets }, test, { line: given, replacement }) {
  const own = line =>
    typeof given === 'string' && typeof replacement === 'string' && line.trim() === given.trim()
      ? [indentOf(line) + replacement.trimStart()]
      : []
  const changes = [own, ...mutations(language, test)].flatMap(mutate =>
    targets.flatMap(file =>
      file.open.flatMap(at => {
        const [, line, ending] = file.lines[at].match(/^(.*?)(\r?)$/s)
        const next = file.lines.slice(at + 1, at + 9).find(later => later.trim()) ?? ''
        if (/^\s*(#|\/\/|\/?\*|"""|$)/.test(line)) return []
        const others = mutate(line, next).filter(text => text !== line)
        return others.map(text => ({ file, at, text: text.replace(/(?=\n)|$/g, ending) }))
      }),
    ),
  )
  return dedupe(changes, ({ file, at, text }) => `${file.path}:${at}:${text}`).slice(0, MOST)
}

/** An edit's `old` must occur once, so it takes in the lines around it until it does. */
function asEdit({ file: { path, text: whole, lines }, at, text }) {
  for (let reach = 0; ; reach++) {
    const [before, after] = [lines.slice(Math.max(at - reach, 0), at), lines.slice(at + 1, at + 1 + reach)]
    const [old, changed] = [lines[at], text].map(middle => [...before, middle, ...after].join('\n'))
    if (whole.indexOf(old) === whole.lastIndexOf(old)) return { path, old, new: changed }
  }
}

/** Gives the test's run `asIs`, if it could run, and the `edit` that flips it, if one does. */
export async function search({ command, files, timeoutMs }, changes, label) {
  const tries = changes.map(({ file, at, text }, index) => ['try', index, shellWord(`./${file.path}`), at + 1, shellWord(text)])
  const script = [searcher, ...tries.map(words => words.join(' ')), ''].join('\n')
  // An experiment, unlike flow.exec, never runs without a layer, so the changes cannot reach the real files.
  const searching = { command: `sh ${SCRIPT} ${shellWord(command)}`, files: { ...files, [SCRIPT]: script }, timeoutMs }
  const { asIs } = (await runExperiment(searching, { label })).result
  const found = changes[Number.parseInt(asIs?.stdout)]
  return { asIs, edit: found && asEdit(found) }
}
