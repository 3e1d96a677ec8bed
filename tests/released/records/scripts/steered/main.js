// A person skips, answers and stops calls of this run, and at last stops the run while it asks.
const skipped = await agent('Run out.', { label: 'skipped' })
const answer = await flow.ask('Which rate?')
const noted = await agent('Leave a note.', { label: 'allowed alone', unknownOption: true })
const stopped = await agent('Hang.', { label: 'stopped' })

await flow.need('write')
const [kept, spare] = await Promise.all(['kept', 2].map((key) => flow.worktree({ key })))
await agent('Build.', { label: 'builder', worktree: kept })
await spare.discard()

const { outcome } = await flow.experiment({
  command: 'sh check.sh',
  files: { 'check.sh': 'grep "9 percent" notes.txt\n' },
  control: { edits: [{ path: 'notes.txt', old: '8', new: '9' }] },
})
const { evidence } = await agent('Try the rate.', {
  label: 'experimenter',
  agentType: 'flowrun:experimenter',
  evidence: true,
  schema: { type: 'object', properties: { evidence: { type: 'array' } } },
})
const hidden = await flow.hidden()
await flow.read('missing.txt').catch(() => null)
const [lost] = await parallel([() => undefined.rate])
await workflow('hasty')

const goesOn = await flow.ask('Apply it?', { choices: ['yes', 'no'] })
const { applied } = await kept.apply()
const last = await agent('Twin.', { label: 'last' })
return { skipped, answer, noted, stopped, outcome, evidence, hidden, lost, goesOn, applied, last }
