// The question comes while the writer's command is under way, so that the run stops for both.
await agent('Warm up.', { label: 'first' })
await flow.exec('true')
const question = new Promise((done) => setTimeout(done, 600)).then(() => flow.ask('Go on?', { choices: ['yes', 'no'] }))
const [answer, noted] = await Promise.all([question, agent('Note the rate.', { label: 'writer' })])
return { answer, noted }
