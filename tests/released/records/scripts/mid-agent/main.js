// Has a call of each kind whose key a later version must compute as this one did.
import schema from './verdict.json'

export const meta = { name: 'mid-agent', phases: [{ title: 'Write' }, { title: 'Check' }] }

const answer = await flow.ask('Raise the rate?', { choices: ['yes', 'no'] })

phase('Write')
const written = await agent(`Set the rate to ${args.rate}.`, { label: 'writer', model: 'haiku' })
const allowed = await flow.need('write')
await flow.exec('echo exec >> effects.txt', { grants: ['write'], label: 'append' })
const applied = await flow.worktree()
await flow.exec(['sh', '-c', 'echo applied >> effects.txt'], { worktree: applied, grants: ['write'] })
await applied.apply()
await applied.discard()
const tree = await flow.worktree()
const built = await agent('Build.', { label: 'builder', worktree: tree })

phase('Check')
await new Promise((done) => setTimeout(done, 5))
const read = [await flow.glob('*.txt'), await flow.read('notes.txt')]
const verdict = await agent(`Refute, at ${Date.now()} with ${Math.random()}.`, {
  label: 'skeptic',
  agentType: 'careful',
  evidence: true,
  schema,
})
const twins = [await agent('Twin.', { label: 'first twin' }), await agent('Twin.', { label: 'second twin' })]
const child = await workflow('child', { topic: 'tax' })
const lost = await agent('Fail.', { label: 'lost' })
log('nearly there')

const last = await agent('Finish.', { label: 'last' })
const outcome = await tree.apply()
return { answer, written, allowed, built, read, verdict, twins, child, lost, last, outcome }
