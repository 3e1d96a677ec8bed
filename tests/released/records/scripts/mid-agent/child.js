return await agent(`Summarize ${args.topic}.`, { label: 'child', agentType: 'Explore', effort: 'low' })
