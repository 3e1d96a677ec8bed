// Run in a copy of a JavaScript project. Reads a JSON list of expressions, and prints their values.
import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { readFileSync, readdirSync, writeFileSync } from 'node:fs'
import { pathToFileURL } from 'node:url'
import { isDeepStrictEqual as same } from 'node:util'

const tests = readdirSync('.').find(name => name.endsWith('.test.js'))
const source = tests.replace('.test', '')
const text = readFileSync(source, 'utf8')

function throws(call, kind = Error) {
  try {
    call()
  } catch (error) {
    return error instanceof kind
  }
  return false
}

function suitePasses(changed) {
  writeFileSync(source, changed)
  const { status } = spawnSync(process.execPath, [tests])
  writeFileSync(source, text)
  return status === 0
}

function noticed(old, changed) {
  assert.equal(text.split(old).length, 2)
  return !suitePasses(text.replace(old, () => changed))
}

function noticedIfStarts(name, statement) {
  const [head] = text.match(RegExp(`function ${name}\\(.*\\{\n`))
  return noticed(head, `${head}${statement}\n`)
}

const noticedIfReturns = (name, value) => noticedIfStarts(name, `return ${JSON.stringify(value)}`)
const isCalledByTests = name => noticedIfStarts(name, 'process.exit(1)')

/** The result that the README shows beside a call. */
function inReadme(call) {
  const line = readFileSync('README.md', 'utf8').split('\n').find(one => one.trim().startsWith(call))
  return Function(`return ${line.split('// ')[1]}`)()
}

assert(suitePasses(text))
const loaded = await import(pathToFileURL(source))
const given = { same, throws, noticed, noticedIfReturns, isCalledByTests, inReadme, ...(loaded.default ?? loaded) }
const valueOf = check => Function(...Object.keys(given), `return ${check}`)(...Object.values(given))
console.log(JSON.stringify(JSON.parse(readFileSync(0, 'utf8')).map(valueOf)))
