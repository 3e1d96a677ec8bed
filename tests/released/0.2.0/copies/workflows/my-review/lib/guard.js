// Keeps builders away from the check that judges them. The engine enforces the rules, on the shell too.
// They cannot stop work that the check itself runs from fooling it, say by exiting with 0 when it is imported.
import { check as runCheck } from './checks.js'
import { sameFile, tidyPath } from './files.js'
import { dedupe } from './lists.js'

const TESTS = ['test/', 'tests/', '__tests__/', 'spec/', 'test_*', '*_test.*', '*_spec.*', '*.test.*', '*.spec.*']
const TOOLCHAIN = ['conftest.py', 'sitecustomize.py', '__pycache__/', '.venv/', 'venv/', 'node_modules/']
// What a runner reads to learn what to run, and the names that Python would import in its place.
const RUNNERS = [
  [/\b(pytest|tox)\b/, ['pytest/', 'pytest.*', '.pytest.*', 'tox.ini', 'setup.cfg', 'pyproject.toml']],
  [/\b(npm|npx|pnpm|yarn|bun|jest|vitest)\b/, ['package.json', '.npmrc', 'jest.config.*', 'vitest.config.*']],
  [/\bunittest\b/, ['unittest/', 'unittest.py']],
  [/\bmake\b/, ['Makefile', 'GNUmakefile', '*.mk']],
  [/\bcargo\b/, ['Cargo.toml', '.cargo/']],
]
const TEST_LIKE = /(^|[/._-])(tests?|specs?|checks?)([/._-]|$)/i
const SCRIPT = /\b(?:python[\d.]*|node|bash|sh|ruby|perl|php)\s+(?:-\w+\s+)*([\w./-]+\.\w+)(?![\w(])/g
const PROGRAM = /(?:^|[;&|(]\s*)([\w.-]+\/[\w./-]+)/g

const captured = (text, pattern) => [...text.matchAll(pattern)].map(found => found[1] ?? found[2])
const isUnder = (path, folder) => path === folder || path.startsWith(`${folder}/`)
const anchored = path => `/${path.replace(/[*?[\]{}\\]/g, '\\$&')}`

/** The paths of the workspace that `command` names, and the programs that it runs but that are not there. */
async function pathsIn(command) {
  const files = await flow.glob('**/*')
  const folders = ['.', ...captured(command, /\bcd\s+([\w./-]+)/g)].map(tidyPath)
  const existing = word =>
    folders
      .map(folder => tidyPath(`${folder}/${tidyPath(word)}`))
      .filter(path => !folders.includes(path) && files.some(file => isUnder(file, path)))
  const words = [...captured(command, /"([^"]+)"|'([^']+)'/g), ...command.split(/[\s"'`;&|<>()=:,]+/)]
  const programs = [...captured(command, SCRIPT), ...captured(command, PROGRAM)].map(tidyPath)
  const modules = captured(command, /\bpython[\d.]*\s+-m\s*([\w.]+)/g).map(name => name.replaceAll('.', '/'))
  return {
    files,
    named: dedupe([...words, ...modules.map(name => `${name}.py`)].filter(Boolean).flatMap(existing)),
    missing: programs.filter(path => !/^(\/|\.\.|\.?venv\/|node_modules\/)/.test(path) && !existing(path).length),
    isFile: path => files.includes(path),
  }
}

const settingsOf = command => RUNNERS.flatMap(([runner, patterns]) => (runner.test(command) ? patterns : []))

const TEST_FILE = /(^|\/)(tests?|__tests__|spec|testdata)\/|(^|\/)tests?[._-][^/]*$|([._-](tests?|spec)|Tests?)\.[^/]*$/

export const isTest = path => TEST_FILE.test(path)

/**
 * The rules that keep a fixer off the tests that exist, the settings of `commands`, the files that those name but
 * for the `editable` ones, and the `reserved` paths. It can still add tests.
 */
export async function guardTests({ commands, reserved, editable }) {
  const command = commands.filter(Boolean).join('\n')
  const { named, files, isFile } = await pathsIn(command)
  const own = named.filter(path => isFile(path) && !editable.some(one => sameFile(one, path)))
  // An absolute path begins with two slashes in a rule.
  const paths = dedupe([...files.filter(isTest), ...own, ...reserved.map(tidyPath)]).map(anchored)
  return [...paths, ...TOOLCHAIN, ...settingsOf(command)].map(pattern => `Edit(${pattern.replace(/[()]/g, '?')})`)
}

/**
 * The agent options that stop a builder from changing the check, and a `notice` that tells it so. Protected
 * are tests, the runner's settings, what the command names, and `protect`; `editable` takes paths off that list.
 */
export async function guard({ task, check, protect = [], editable = [], timeoutMs }) {
  const [given, lifted] = [protect, editable].map(paths => paths.map(tidyPath))
  const outside = given.find(path => /^[/~]|^\.$|(^|\/)\.\.(\/|$)/.test(path))
  if (outside) throw new Error(`protect: "${outside}" must be a path inside the workspace, counted from its top.`)
  const undecided = path => ![...given, ...lifted].some(folder => isUnder(path, folder))
  const { named, missing, isFile } = await pathsIn(check ?? '')

  const unclear = named.find(path => undecided(path) && !TEST_LIKE.test(path) && (!isFile(path) || task.includes(path)))
  if (unclear) {
    const choices = `-a protect=${unclear} to keep builders off it, or -a editable=${unclear} if it is their work`
    throw new Error(`The check names ${unclear}, which may be part of it or the thing to change. Add ${choices}.`)
  }
  const unwritten = missing.find(undecided)
  if (unwritten && (await runCheck(check, { timeoutMs })).outcome !== 'confirmed') {
    const choices = `Write it first, or add -a editable=${unwritten} if it is the thing to build`
    throw new Error(`The check runs ${unwritten}, which does not exist, and no builder may write it. ${choices}.`)
  }

  const own = dedupe([...named, ...missing].filter(undecided))
  const usual = [...TESTS, ...TOOLCHAIN, ...settingsOf(check ?? '')].filter(one => !lifted.includes(tidyPath(one)))
  const patterns = [...given.map(path => `/${path}`), ...own.map(anchored), ...usual]
  const listed = [...given, ...own, 'tests and their settings'].join(', ')
  log(`Builders cannot change: ${listed}.`)
  return {
    options: { grants: ['write'], disallowedTools: patterns.map(pattern => `Edit(${pattern})`) },
    notice: `These belong to the check, and you can read but not change or add to them: ${listed}.`,
  }
}
