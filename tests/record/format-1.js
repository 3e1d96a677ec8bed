export const meta = { name: 'format-1', phases: [{ title: 'Work' }] }

phase('Work')
const { stdout } = await flow.exec(['cat', 'notes.txt'])
const answer = await flow.ask('Go on?', { choices: ['yes', 'no'] })
const written = await agent(`write about ${args.topic}`, { label: 'writer', model: 'haiku' })
await new Promise((done) => setTimeout(done, 5))
const schema = { type: 'object', required: ['evidence'], properties: { evidence: { type: 'array' } } }
const options = { label: 'skeptic', agentType: 'Explore', evidence: true, schema }
const { evidence } = await agent(`refute at ${Date.now()} with ${Math.random()}`, options)
const lost = await agent('REFUSE-ME', { label: 'lost' })
log('nearly there')
return [stdout, answer, written, evidence[0].checked, lost, await agent('go on', { label: 'last' })]
