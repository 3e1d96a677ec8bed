const assert = require('node:assert/strict')
const test = require('node:test')
const { format, postage, sizeOf } = require('./postage.js')

test('prices a parcel', () => {
  assert.equal(postage(2500, 'home'), 700)
})

test('sizes a parcel', () => {
  assert.equal(sizeOf(50), 'medium')
})

test('formats a price', () => {
  assert.ok(() => format(700) === 'EUR 7.00')
})
