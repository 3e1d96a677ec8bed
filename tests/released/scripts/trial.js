// Calls trial(), and the steps that came with it. `values` must stay as they are; of `shapes`, the keys and types.
import { trial } from 'flowrun'

const tried = await trial('The rate is 8.')
const fault = await trial('The rate is not 8.', {
  angles: { only: 'Read.' },
  context: 'A shop.',
  fault: true,
  require: 'experiment',
  test: 'make test',
  experimentMs: 60000,
})
const step = flow.experiment({
  command: 'sh check.sh',
  files: { 'check.sh': 'grep 9 shop.py' },
  control: { ref: 'HEAD' },
  cwd: '.',
  timeoutMs: 60000,
  worktree: await flow.worktree({ key: 'one' }),
})
const experiment = await step

return {
  shapes: { trial: tried, 'flow.experiment': experiment },
  values: {
    trial: [tried.outcome, tried.basis, tried.experiment.result.outcome, tried.votes.map(({ voter }) => voter)],
    'trial, with options': [fault.outcome, fault.basis, fault.votes.map(({ voter }) => voter)],
    'flow.experiment': [experiment.outcome, typeof step.call],
    'flow.csv': flow.csv('a;"b;c"\n1;2', ';'),
    'flow.hidden': await flow.hidden('.'),
  },
}
