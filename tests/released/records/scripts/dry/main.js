export const meta = { name: 'dry', phases: [{ title: 'Look' }, { title: 'Mend' }] }

phase('Look')
const seen = await agent('Warm up.', { label: 'first' })
phase('Mend')
await parallel([].map((fault) => () => agent(`Mend ${fault}.`)))
return seen
