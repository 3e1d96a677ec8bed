// How a drafted test is run in each language. A runner imports the code, and tells a false assertion from a crash.

/** A runner's exit code when an assertion of the test itself is false. No interpreter uses it for a crash. */
export const FALSE = 42

const stem = path => path.replace(/^.*\/|\.\w+$/g, '')
const isBareComparison = test => !/assert|\n/.test(test) && /[=!]=|\s[<>]=?\s/.test(test)

/** The folder to import a file from, and its dotted name there. */
function pythonModule(path, all) {
  const parts = path.replace(/\.py$/, '').split('/')
  let top = parts.length - 1
  while (top > 0 && all.includes([...parts.slice(0, top), '__init__.py'].join('/'))) top--
  return [parts.slice(0, top).join('/') || '.', parts.slice(top).join('.').replace(/\.__init__$/, '')]
}

const pythonRunner = modules => `import importlib, runpy, sys, traceback

def raises(kind, call):
    try:
        call()
    except kind:
        return True
    return False

names = {"raises": raises}
for folder, name in ${JSON.stringify(modules)}:
    sys.path.insert(0, folder)
    try:
        module = importlib.import_module(name)
    except Exception as error:
        print(f"Cannot import {name}: {error}", file=sys.stderr)
        continue
    own = {key: value for key, value in vars(module).items() if not key.startswith("__")}
    names = {name.split(".")[-1]: module, **own, **names}
try:
    runpy.run_path("flowrun_draft.py", names, "__main__")
except Exception as error:
    frames = traceback.extract_tb(error.__traceback__)
    lines = traceback.format_list([frame for frame in frames if frame.filename == "flowrun_draft.py"])
    print(*lines, *traceback.format_exception_only(type(error), error), sep="", file=sys.stderr)
    sys.exit(${FALSE} if isinstance(error, AssertionError) and frames[-1].filename == "flowrun_draft.py" else 1)
`

const nodeRunner = modules => `import assert from 'node:assert/strict'
import { createRequire } from 'node:module'

process.on('uncaughtException', error => {
  const frame = String(error?.stack).split('\\n').find(line => /^ +at /.test(line) && !/[( ]node:/.test(line))
  console.error(String(error))
  process.exit(error?.code === 'ERR_ASSERTION' && frame?.includes('/flowrun_draft.mjs') ? ${FALSE} : 1)
})
let names = { assert, require: createRequire(import.meta.url) }
for (const [path, name] of ${JSON.stringify(modules)}) {
  const loaded = await import(path).catch(error => console.error(\`Cannot import \${path}: \${error.message}\`))
  if (!loaded) continue
  const main = loaded.default
  const own = typeof main === 'function' ? { [main.name]: main, ...main } : main
  names = { ...(name in globalThis ? {} : { [name]: main ?? loaded }), ...own, ...loaded, ...names }
}
for (const [name, value] of Object.entries(names)) Object.defineProperty(globalThis, name, { value, writable: true })
console.assert = assert
await import('./flowrun_draft.mjs')
`

const PYTHON = {
  name: 'Python',
  suffix: /\.py$/,
  examples: 'assert add(1, 2) == 3\nassert raises(TypeError, lambda: add(1, None))',
  afterCrash: 'Mend the test. If this very error goes against the claim, write: assert not raises(TheError, lambda: ...)',
  command: 'python3 -B flowrun_draft_runner.py',
  module: pythonModule,
  files: (test, modules) => ({ 'flowrun_draft.py': `${test}\n`, 'flowrun_draft_runner.py': pythonRunner(modules) }),
  asserting: test => (isBareComparison(test) ? `assert ${test}` : test),
  opensFunction: /^\s*(async )?def .*:\s*$/,
  constants: ['True', 'False', 'None'],
  raising: error => `raise ${error}()`,
  nothing: 'pass',
}

const JAVASCRIPT = {
  name: 'JavaScript',
  suffix: /\.[cm]?js$/,
  examples: 'assert.deepEqual(add(1, 2), 3)\nassert.throws(() => add(1, null), TypeError)',
  afterCrash: 'Mend the test. If this very error goes against the claim, write: assert.doesNotThrow(() => ...)',
  command: 'node flowrun_draft_runner.mjs',
  module: path => [`./${path.split('/').map(encodeURIComponent).join('/')}`, stem(path)],
  files: (test, modules) => ({ 'flowrun_draft.mjs': `${test}\n`, 'flowrun_draft_runner.mjs': nodeRunner(modules) }),
  asserting: test => (isBareComparison(test) ? `assert(${test.replace(/;$/, '')})` : test),
  opensFunction: /^(?!\s*(\}|(if|for|while|switch)\b)).*(\)|=>)\s*\{\s*$/,
  constants: ['true', 'false', 'null'],
  raising: error => `throw new ${error}()`,
  nothing: ';',
}

export const languageOf = path => [PYTHON, JAVASCRIPT].find(({ suffix }) => suffix.test(path))
