import { dedupe, requireCount } from './lists.js'
import { OUTCOMES, withOutcome } from './rules.js'

/** agent(), with one way to fail: null. The run still lists the failed call and its cause. */
export const attempt = (prompt, options) => agent(prompt, options).catch(() => null)

/**
 * Calls `work(number, last)` until `until` accepts what it gives, at most `attempts` times. `last` is what
 * the attempt before gave, to be sent back as feedback. A throw counts as a failed attempt that gave null.
 */
export async function retry(work, { attempts = 3, until = () => true } = {}) {
  requireCount('retry: attempts', attempts)
  let value = null
  let error = null
  for (let number = 1; number <= attempts; number++) {
    try {
      value = (await work(number, value)) ?? null
      error = null
    } catch (thrown) {
      value = null
      error = thrown?.message ?? String(thrown)
    }
    if (value !== null && (await until(value))) return { converged: true, attempts: number, value, error }
  }
  return { converged: false, attempts, value, error }
}

/**
 * Calls `pass(number, findings)`, which gives `{ findings, complete }`, until a complete pass confirms nothing
 * new. Findings merge by `key`: a confirmed one outranks a rejected one, and both an unverified one.
 */
export async function untilClean(pass, { maxPasses = 3, key = 'title' } = {}) {
  requireCount('untilClean: maxPasses', maxPasses)
  let findings = []
  for (let number = 1; number <= maxPasses; number++) {
    const done = await pass(number, findings)
    const before = withOutcome(findings, 'confirmed').length
    const all = [...findings, ...(done?.findings ?? [])]
    const strongestFirst = OUTCOMES.flatMap(outcome => withOutcome(all, outcome))
    findings = dedupe(strongestFirst, key)
    if (done?.complete === true && withOutcome(findings, 'confirmed').length === before) {
      return { converged: true, passes: number, findings }
    }
  }
  return { converged: false, passes: maxPasses, findings }
}
