// Bringing a worktree's change into the workspace.
import { check as runCheck } from './checks.js'
import { count } from './text.js'

/**
 * Applies `tree`, and gives the `outcome` of that with a `note` for the user. The check runs once more: it
 * may have passed only thanks to an ignored file in the worktree, or the workspace may have moved on.
 */
export async function land(tree, { check, timeoutMs }) {
  const { applied, files, conflicts } = await tree.apply()
  if (!applied) {
    const note = `Nothing was applied, since it conflicts with ${conflicts.join(', ')}. It is kept in ${tree.path}.`
    return { applied, outcome: 'unverified', note }
  }
  const again = check ? await runCheck(check, { timeoutMs }) : { outcome: 'confirmed' }
  const done = `Applied to the workspace (${count(files.length, 'file')})`
  if (again.outcome !== 'confirmed') {
    return { applied, outcome: again.outcome, note: `${done}, but there the check does not pass. ${again.reason}` }
  }
  await tree.discard()
  return { applied, outcome: 'confirmed', note: `${done}.` }
}
