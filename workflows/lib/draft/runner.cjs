// Runs flowrun_draft.mjs with the exports of some modules at hand. The arguments are pairs of a URL and a name.
const assert = require('node:assert/strict')

// For a false assertion of the test itself. No interpreter uses it for a crash.
const FALSE = 42

function fail(error) {
  const frame = String(error?.stack).split('\n').find(line => /^ +at /.test(line) && !/[( ]node:/.test(line))
  console.error(String(error))
  process.exit(error?.code === 'ERR_ASSERTION' && frame?.includes('/flowrun_draft.mjs') ? FALSE : 1)
}

async function run(pairs) {
  let names = { assert, require }
  while (pairs.length) {
    const [path, name] = pairs.splice(0, 2)
    const loaded = await import(path).catch(error => console.error(`Cannot import ${path}: ${error.message}`))
    if (!loaded) continue
    const main = loaded.default
    const own = typeof main === 'function' ? { [main.name]: main, ...main } : main
    names = { ...(name in globalThis ? {} : { [name]: main ?? loaded }), ...own, ...loaded, ...names }
  }
  for (const [name, value] of Object.entries(names)) Object.defineProperty(globalThis, name, { value, writable: true })
  console.assert = assert
  await import('./flowrun_draft.mjs')
}

process.on('uncaughtException', fail)
// A test that waits for ever leaves node with nothing to do, and it would end with 0.
process.exitCode = 1
run(process.argv.splice(2)).then(() => (process.exitCode = 0), fail)
