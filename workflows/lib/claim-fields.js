// The names that a claim's fields go by, in Markdown and in JSON.
const NAMES = {
  claim: ['claim', 'text', 'statement', 'title'],
  check: ['check', 'command', 'cmd'],
  expect: ['expect', 'expects', 'expected', 'expectedoutput', 'expectedresult', 'output', 'stdout'],
  exit: ['exit', 'exitcode', 'expectedexit', 'expectedexitcode'],
  tolerance: ['tolerance'],
}
const REMARK = /^(#|no\.?|id|name|notes?|comments?|description|source|path|file|line|owner|status|tags?)?$/

const folded = key => key.toLowerCase().replace(/[\s_*-]/g, '')

export const fieldNamed = key => Object.keys(NAMES).find(field => NAMES[field].includes(folded(key)))

const sorted = word => [...word].sort().join('')
const lacksOne = (word, full) => [...full].some((_, at) => full.slice(0, at) + full.slice(at + 1) === word)

/** Throws if `key` is a field's name with its letters in another order, or one too few or too many. */
export function refuseSlip(key, where) {
  const word = folded(key)
  const isNear = field => sorted(word) === sorted(field) || lacksOne(word, field) || lacksOne(field, word)
  const near = !fieldNamed(key) && ['check', 'expect', 'expected', 'tolerance'].find(isNear)
  if (near) throw new Error(`${where}: "${key}" is no field. Did you mean "${near}"?`)
}

/** Throws if an unknown field may hold the result that a check was meant to give. */
export function refuseUnknown(key, claim, where) {
  if (!claim.check || 'expect' in claim || 'exit' in claim || fieldNamed(key) || REMARK.test(folded(key))) return
  const help = 'Call it "expect", or remove it if the exit code alone is to decide.'
  throw new Error(`${where}: "${key}" is no field, and this check has no expected result. ${help}`)
}
