const holds = await agent(`Judge: ${args}`, { label: 'judge', tools: ['Read'], schema: { type: 'boolean' } })
flow.verdict(holds ? 'confirmed' : 'rejected')
