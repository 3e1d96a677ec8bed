// How a drafted test is run in each language. A runner imports the code, and tells a false assertion from a crash.
import nodeRunner from './runner.cjs' with { type: 'text' }
import pythonRunner from './runner.py' with { type: 'text' }

/** A runner's exit code when an assertion of the test itself is false. */
export const FALSE = 42
/** Plus the number, from 0, of the module that a runner could not import. */
export const NOT_IMPORTED = 50

// The runner can see the use of its own `assert` alone.
const OWN_ASSERT = /(import assert from |const assert = require\()['"][\w:/]+['"]\)?/

const stem = path => path.replace(/^.*\/|\.\w+$/g, '')
const isBareComparison = test => !/assert|\n/.test(test) && /[=!]=|\s[<>]=?\s/.test(test)

/** The folder to import a file from, and its dotted name there. */
function pythonModule(path, all) {
  const parts = path.replace(/\.py$/, '').split('/')
  let top = parts.length - 1
  while (top > 0 && all.includes([...parts.slice(0, top), '__init__.py'].join('/'))) top--
  return [parts.slice(0, top).join('/') || '.', parts.slice(top).join('.').replace(/\.__init__$/, '')]
}

const PYTHON = {
  name: 'Python',
  suffix: /\.py$/,
  afterCrash: 'Mend the test. If this very error goes against the claim, write: assert not raises(TheError, lambda: ...)',
  command: 'python3 -B flowrun_draft_runner.py',
  module: pythonModule,
  files: test => ({ 'flowrun_draft.py': `${test}\n`, 'flowrun_draft_runner.py': pythonRunner }),
  asserting: test => (isBareComparison(test) ? `assert ${test}` : test),
  opensFunction: /^\s*(async )?def .*:\s*$/,
  constants: ['True', 'False', 'None', "''"],
  ofLength: length => `[0] * ${length}`,
  raising: error => `raise ${error}()`,
  nothing: 'pass',
}

const JAVASCRIPT = {
  name: 'JavaScript',
  suffix: /\.[cm]?js$/,
  afterCrash: 'Mend the test. If this very error goes against the claim, write: assert.doesNotThrow(() => ...)',
  command: 'node flowrun_draft_runner.cjs',
  module: path => [`./${path.split('/').map(encodeURIComponent).join('/')}`, stem(path)],
  files: test => ({ 'flowrun_draft.mjs': `${test.replace(OWN_ASSERT, '')}\n`, 'flowrun_draft_runner.cjs': nodeRunner }),
  asserting: test => (isBareComparison(test) ? `assert(${test.replace(/;$/, '')})` : test),
  opensFunction: /^(?!\s*(\}|(if|for|while|switch)\b)).*(\)|=>)\s*\{\s*$/,
  constants: ['true', 'false', 'null', "''"],
  ofLength: length => `Array(${length})`,
  raising: error => `throw new ${error}()`,
  nothing: ';',
}

export const languageOf = path => [PYTHON, JAVASCRIPT].find(({ suffix }) => suffix.test(path))
