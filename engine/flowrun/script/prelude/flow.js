// The `flow` global: steps that need no model.

import { host, rejecting, request, state } from './host.js'
import { kindOf, requireText, show, toOptions } from './values.js'

const OUTCOMES = ['confirmed', 'rejected', 'unverified']

function toCommand(command, caller) {
  if (!Array.isArray(command)) return requireText(command, `the command of ${caller}`)
  requireText(command[0], `the program of ${caller}`)
  return Array.from(command, (word, index) => {
    if (typeof word === 'string' || Number.isFinite(word)) return String(word)
    throw new TypeError(`argument ${index} of ${caller}'s command must be a string, not ${kindOf(word)}`)
  })
}

function textStep(kind, name) {
  return rejecting((text) => request(kind, { [name]: requireText(text, `the ${name} of flow.${kind}()`) }))
}

function withMethods({ id, path }) {
  const step = (kind) => () => request(kind, { worktree: id })
  return { id, path, diff: step('diff'), apply: step('apply'), discard: step('discard') }
}

const fetch = textStep('fetch', 'url')

export const flow = {
  exec: rejecting((command, options) =>
    request('exec', { command: toCommand(command, 'flow.exec()'), options: toOptions(options, 'flow.exec()') }),
  ),
  experiment: rejecting((given) => {
    const caller = 'flow.experiment()'
    if (kindOf(given) !== 'an object') throw new TypeError(`${caller} takes an object, not ${kindOf(given)}`)
    const { command, ...options } = given
    return request('experiment', { command: toCommand(command, caller), options: toOptions(options, caller) })
  }),
  read: textStep('read', 'path'),
  glob: textStep('glob', 'pattern'),
  hidden: rejecting((...given) => {
    const paths = given.flat().map((path) => requireText(path, 'a path of flow.hidden()'))
    return request('hidden', { pattern: paths.length ? paths : ['.'] })
  }),
  fetch: (url) => fetch(url?.href ?? url),
  screenshot: textStep('screenshot', 'target'),
  worktree: rejecting((given) => {
    // As a stage of a pipeline it is handed an item, so this is no error.
    const stray = given != null && kindOf(given) !== 'an object'
    if (stray) host('print', `flow.worktree() takes { key }, and ignores ${kindOf(given)}`, 'warning')
    return request('worktree', { options: toOptions(stray ? null : given, 'flow.worktree()') }).then(withMethods)
  }),
  need: rejecting((...grants) =>
    request('need', { grants: grants.flat().map((grant) => requireText(grant, 'a grant of flow.need()')) }),
  ),
  ask: rejecting((question, options) =>
    request('ask', {
      question: requireText(question, 'the question of flow.ask()'),
      options: toOptions(options, 'flow.ask()'),
    }),
  ),
  csv(text, separator = ',') {
    if (typeof text !== 'string') throw new TypeError(`flow.csv() takes a string, not ${kindOf(text)}`)
    if (typeof separator !== 'string' || !/^[^"\r\n ]$/.test(separator)) {
      throw new TypeError(`the separator of flow.csv() must be one character, such as ';', not '${show(separator)}'`)
    }
    const { rows, problem, line } = host('csv', text, separator)
    if (problem) throw Object.assign(new SyntaxError(`flow.csv(): the row on line ${line}: ${problem}`), { line })
    return rows
  },
  // This one throws: nobody awaits it, so a rejection would let a misspelt verdict exit with 0.
  verdict(outcome, reason) {
    if (!OUTCOMES.includes(outcome)) {
      throw new TypeError(`flow.verdict() takes 'confirmed', 'rejected' or 'unverified', not '${show(outcome)}'`)
    }
    if (state.depth === 0) host('verdict', outcome, show(reason ?? ''))
  },
}
