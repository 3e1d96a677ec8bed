// Makes one call with each option. `nonsense` shows what becomes of an option that does not exist.
const tree = await flow.worktree()

async function each(options, call) {
  const outcomes = {}
  for (const [name, values] of Object.entries(options)) {
    const calls = values.map((value) => call({ [name]: value }))
    outcomes[name] = await Promise.all(calls).then(
      (results) => (results.includes(null) ? 'failed' : 'accepted'),
      (error) => error.message,
    )
  }
  return outcomes
}

const schema = { type: 'object', properties: { evidence: { type: 'array' } } }
const shared = { label: ['one'], phase: ['One'], nonsense: [1] }
const ofAgent = {
  schema: [{ type: 'object' }, { type: 'array', items: { type: 'string' } }],
  model: ['haiku', 'sonnet', 'opus', 'fable', 'inherit'],
  effort: ['low', 'medium', 'high', 'xhigh', 'max'],
  agentType: ['general-purpose', 'Explore', 'Plan', 'flowrun:skeptic'],
  readOnly: [true],
  grants: [['write', 'write=src', 'commit', 'web', 'web=example.com', 'network', 'mcp', 'mcp=one']],
  tools: [['Read', 'Bash(git diff:*)'], 'Read, Grep'],
  disallowedTools: [['Edit(src/**)', 'WebFetch(domain:example.com)']],
  bashCommandClamp: [['Bash(npm test)']],
  isolation: ['worktree'],
  worktree: [tree],
  evidence: [true],
  maxTurns: [5],
  timeoutMs: [60000],
  stallMs: [60000],
}
const ofExec = { stdin: ['text'], cwd: ['.'], timeoutMs: [60000], grants: [['write']], worktree: [tree], local: [true] }

return {
  options: {
    agent: await each({ ...shared, ...ofAgent }, (options) => agent('Answer.', { tools: [], schema, ...options })),
    'flow.exec': await each({ ...shared, ...ofExec }, (options) => flow.exec(['true'], options)),
  },
  fetched: await flow.fetch(args.url),
}
