import assert from 'node:assert/strict'
import test from 'node:test'
import { clampSize, label, page, pageCount } from './pages.js'

test('counts pages', () => {
  assert.equal(pageCount(25, 10), 3)
})

test('gives the second page', () => {
  assert.deepEqual(page([1, 2, 3, 4, 5], 2, 2), [3, 4])
})

test('refuses page 0', () => {
  assert.throws(() => page(items, 0, 2))
})

test('clamps the size', () => {
  assert.ok(clampSize(0), 1)
})

test('labels a page', () => {
  assert.equal(label(1, 10, 25), '1-10 of 25')
})
