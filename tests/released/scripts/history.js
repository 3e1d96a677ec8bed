// Run twice, with args.side as 'before' and as 'after'. One thing of each kind stays, changes, goes and comes.
const { side } = args
await agent('The same.', { label: 'same' })
await agent(`Changed ${side}.`, { label: 'changed' })
await agent(`Only ${side}.`, { label: side })
await parallel([() => (side === 'after' ? undefined.rate : 1)])

const finding = (title, outcome) => ({ title, outcome, path: 'notes.txt', line: 1, votes: [], evidence: [] })
const outcome = side === 'before' ? 'confirmed' : 'rejected'
flow.verdict(outcome, side)
return { summary: side, findings: [finding('Changed', outcome), finding(`Only ${side}`, 'confirmed')] }
