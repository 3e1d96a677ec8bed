const assert = require('node:assert/strict')
const test = require('node:test')
const { Cache, isFresh, keyOf, parseAge } = require('./cache.js')

test('parses minutes', () => {
  assert.equal(parseAge('5m'), 300_000)
})

test('builds a key', () => {
  assert.equal(keyOf('/A', { x: 1 }), keyOf('/A', { x: 1 }))
})

test('stays within its capacity', () => {
  assert.equal(new Cache(2).set('a', 1).set('b', 2).set('c', 3).size, 2)
})

test.skip('an old entry is stale', () => {
  assert.equal(isFresh(0, 2000, 1000), false)
})
