// Makes a call of most kinds and fates, so that every optional key of the outputs is filled somewhere.
import { conclude, vote } from 'flowrun'

export const meta = { name: 'tour', phases: [{ title: 'Work' }] }

await flow.glob('*.txt')
phase('Work')
log('starting')
console.warn('careful')
await flow.need('web')
await flow.read('notes.txt')
await flow.exec(['cat', 'notes.txt'])
await agent('Fail.', { label: 'lost' })
await agent('').catch(() => null)
const cast = await vote('Check the rate.', { label: 'skeptic' })

const tree = await flow.worktree()
await agent('Build.', { worktree: tree, grants: ['write'], tools: ['Write', 'Bash'], disallowedTools: ['Grep'] })
await tree.diff()
await agent('Finish.', { label: 'last' })
await flow.ask('Go on?', { choices: ['yes', 'no'] })
await tree.apply()
await tree.discard()

const finding = { path: 'notes.txt', line: 1, severity: 'P1', votes: [cast], evidence: cast.evidence }
return conclude({
  outcome: 'rejected',
  findings: [
    { ...finding, title: 'The rate is wrong', outcome: 'confirmed' },
    { ...finding, title: 'The rate is old', outcome: 'unverified' },
  ],
})
