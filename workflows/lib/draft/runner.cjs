// Runs flowrun_draft.mjs with the exports of some modules at hand. The arguments are pairs of a URL and a name.
const assert = require('node:assert/strict')
// The project may export these names too.
const { console, process } = globalThis

// For a false assertion of the test itself. No interpreter uses it for a crash.
const FALSE = 42
// Plus the number of the module.
const NOT_IMPORTED = 50

const unclear = new Set()
let reached = false
let code

function end(number, message) {
  console.error(message)
  process.exit((code = number))
}

function fail(error) {
  const frame = String(error?.stack).split('\n').find(line => /^ +at /.test(line) && !/[( ]node:/.test(line))
  if (error instanceof ReferenceError && unclear.size) {
    console.error(`Several modules have these, so name the module: ${[...unclear].join(', ')}`)
  }
  end(error?.code === 'ERR_ASSERTION' && frame?.includes('/flowrun_draft.mjs') ? FALSE : 1, String(error))
}

async function run(pairs) {
  const [modules, names] = [new Map(), new Map()]
  for (let number = 0; pairs.length; number++) {
    const [path, name] = pairs.splice(0, 2)
    code = NOT_IMPORTED + number
    const loaded = await import(path).catch(error => end(code, `Cannot import ${path}: ${error.message}`))
    const main = loaded.default
    if (!(name in globalThis)) modules.set(name, main ?? loaded)
    const own = typeof main === 'function' ? { [main.name]: main, ...main } : main
    for (const [key, value] of Object.entries({ ...own, ...loaded })) {
      if (names.has(key) && names.get(key) !== value && !['default', 'module.exports'].includes(key)) unclear.add(key)
      names.set(key, value)
    }
  }
  code = undefined
  const clear = [...names].filter(([name]) => !unclear.has(name))
  for (const [name, value] of new Map([...modules, ...clear, ['require', require]])) {
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true })
  }
  for (const owner of [globalThis, console]) Object.defineProperty(owner, 'assert', { get: () => (reached = true) && assert })
  await import('./flowrun_draft.mjs')
  // Work that the test did not await may still exit.
  process.once('beforeExit', () => (code = 0))
}

process.on('uncaughtException', fail)
// Code that exits with 0 has not passed the test. Nor has a test that waits for ever, which node ends with 0.
process.on('exit', () => {
  if (code === undefined) console.error('The program ended before the test did.')
  if (code === 0 && !reached) console.error('The test reached none of its assertions, so it checks nothing.')
  process.exitCode = code || (code === 0 && reached ? 0 : 1)
})
run(process.argv.splice(2)).catch(fail)
