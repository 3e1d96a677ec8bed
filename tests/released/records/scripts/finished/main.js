export const meta = { name: 'finished', description: 'Ends with a verdict on each of three findings' }

const schema = { type: 'object', properties: { evidence: { type: 'array' } } }
const { evidence } = await agent('Cite the rate.', { label: 'skeptic', readOnly: true, evidence: true, schema })
const finding = (title, outcome, severity) => ({
  title,
  outcome,
  severity,
  path: 'notes.txt',
  line: 1,
  votes: [{ voter: 'skeptic', outcome, reason: `The notes say it is ${outcome}.`, evidence }],
  evidence,
})
console.warn('one fault stands')
flow.verdict('rejected', 'The rate is out of date')
return {
  summary: 'One of three faults is real.',
  findings: [
    finding('The rate is too low', 'confirmed', 'P1'),
    finding('The rate is missing', 'rejected', 'P0'),
    finding('The rate is rounded', 'unverified', 'P3'),
  ],
}
