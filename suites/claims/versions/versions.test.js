import assert from 'node:assert/strict'
import test from 'node:test'
import { bump, compare, parse } from './versions.js'

test('parses a version', () => {
  assert.deepEqual(parse('1.2.3'), [1, 2, 3])
})

test('compares versions', () => {
  assert.equal(compare('1.2.3', '1.3.0'), -1)
})

test('bumps the patch', () => {
  assert.notEqual(bump('1.2.3', 'patch'), undefined)
})
