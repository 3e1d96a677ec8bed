/// <reference path="./flowrun.d.ts" />
import { conclude, panel, shape } from 'flowrun'

export const meta = {
  name: 'my-starter',
  description: 'Check what a document says about this project against its code',
  phases: [{ title: 'Find' }, { title: 'Verify' }],
  args: {
    type: 'object',
    properties: {
      path: { type: 'string', default: 'README.md', description: 'The document to check.' },
    },
  },
}

phase('Find')
const found = await agent(
  `Read ${args.path}. List up to five things that it says about this project and that the code could prove false.
Word each so that it stands alone.`,
  { label: 'find', readOnly: true, schema: shape({ claims: { type: 'array', items: { type: 'string' } } }) },
)
// An agent that is lost gives null, and that must never look like a pass.
if (!found) return conclude({ outcome: 'unverified', headline: 'The finder gave no answer.' })

phase('Verify')
const findings = await pipeline(found.claims, async (claim, _, index) => {
  // Three read-only skeptics, of whom two must agree. A vote counts only with checked evidence.
  const judged = await panel(claim, { label: `claim ${index + 1}` })
  return { title: claim, ...judged }
})

return conclude({ findings })
