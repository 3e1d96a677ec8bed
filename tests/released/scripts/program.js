const count = await agent(`Count the ${args.item}.`, { label: 'counter', model: 'own', effort: 'low', readOnly: true })
const answer = await flow.ask('Go on?')
return { count, answer, lost: await agent('Fail.', { label: 'lost', model: 'own' }) }
