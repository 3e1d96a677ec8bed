// A small model follows examples better than rules. What varies comes last, so that the rest is read only once.
import { fence, paragraphs } from '../text.js'

const entry = (name, text) => `${name}: ${text.trim().replaceAll('\n', '\n    ')}`
const pair = (claim, test) => `${entry('Claim', claim)}\n${entry('Test', test)}`

// With the space that models are used to. Without it, SmolLM3 copied an example or broke off at the first quote.
const answer = (key, value) => `{"${key}": ${JSON.stringify(value)}}`

const DRAFTS = {
  Python: {
    'add(1, 2) returns 4.': 'assert add(1, 2) == 4',
    'add(1, None) raises a TypeError.': 'assert raises(TypeError, lambda: add(1, None))',
    'total() raises no error when it is given no items.': 'assert not raises(Exception, lambda: total([]))',
    'tag("a b") returns a string of 5 characters.': "assert len(tag('a b')) == 5",
    'After put(7) on a new Box(3), its size is 1.': 'box = Box(3); box.put(7); assert box.size == 1',
    'Nothing in boxes.py reads LIMIT.': '',
  },
  JavaScript: {
    'add(1, 2) returns 4.': 'assert.deepEqual(add(1, 2), 4)',
    'add(1, null) throws a TypeError.': 'assert.throws(() => add(1, null), TypeError)',
    'total() throws no error when it is given no items.': 'assert.doesNotThrow(() => total([]))',
    "read('a=1') gives a depth of 2.": "assert.deepEqual(read('a=1').depth, 2)",
    'After put(7) on a new Box(3), its size is 1.': 'const box = new Box(3); box.put(7); assert.deepEqual(box.size, 1)',
    'Nothing in boxes.js reads LIMIT.': '',
  },
}

/** `last` holds the earlier `test` and its `problem`, if there was one. */
export const drafting = (claim, { shown, language: { name } }, last) =>
  paragraphs(
    ...shown.map(({ path, text }) => fence(path, text)),
    `Translate the last claim below into a ${name} test. Assert just what it says, even if you think that it is false:
copy its inputs and its expected result. The code is already imported. If no test can check it, leave the test empty.`,
    ...Object.entries(DRAFTS[name]).map(([said, test]) => `${entry('Claim', said)}\n${answer('test', test)}`),
    entry('Claim', claim),
    last.test && fence('Your last test', last.test),
    last.problem,
  )

const FLIP = 'If the test is right, also give a `line` of the code and a `replacement` for it that would make it'
export const UNMOVED = {
  passed: `It passed however the code was changed, so it checks nothing. Assert on what the code in the claim does.
${FLIP} fail.`,
  failed: `It failed however the code was changed, so the mistake may be in the test.
${FLIP} pass.`,
}

const JUDGED = [
  ['add(1, 2) returns 4.', 'assert add(1, 2) == 4', true],
  ['add(1, 2) returns 4.', 'assert add(1, 2) == 3', false],
  ['total() raises no error when it is given no items.', 'assert raises(ValueError, lambda: total([]))', false],
  ['A parcel of 2 kg ships for free.', 'assert.deepEqual(postage(2), 0)', true],
  ['Nothing in boxes.py reads LIMIT.', 'assert LIMIT == 10', false],
  ['add(1, null) throws a TypeError.', 'assert.throws(() => add(1, null), TypeError)', true],
]

/** One case can refute a claim about all cases, and cannot prove it. So the last example depends on the outcome. */
export function examining(claim, test, outcome) {
  const general = ['add() never returns a negative number.', 'assert add(1, 2) >= 0', outcome === 'fails']
  return paragraphs(
    'Does the last test below assert what its claim says, with the same inputs and the same expected result?',
    ...[...JUDGED, general].map(([said, tested, matches]) => `${pair(said, tested)}\n${answer('matches', matches)}`),
    pair(claim, test),
  )
}
