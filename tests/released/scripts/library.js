// Calls each export of the library. `values` must stay as they are; of `shapes`, the keys and types.
import * as library from 'flowrun'

const { attempt, blind, check, chunk, compare, conclude, debate, dedupe, escapeMarkdown, fence } = library
const { majority, panel, rank, recompute, retry, shape, tieKeeps, unanimous, untilClean, vote } = library
const { evidenceSchema, findingSchema, resultSchema, verdictSchema } = library

const [yes, no, unsure] = ['confirmed', 'rejected', 'unverified'].map((outcome) => ({ outcome }))
const ballots = [[], [yes, no], [yes, yes, no], [yes, no, no], [yes, unsure, null], [no, no], [yes, yes]]
const voters = ({ votes }) => votes.map(({ voter }) => voter)

const cast = await vote('Is the rate 8?', { voter: 'mine', schema: shape({ fix: 'What to change.' }, verdictSchema) })
const judged = await panel('The rate is 8.', { label: 'own', context: 'A shop.' })
const custom = await panel('The rate is 8.', {
  angles: { first: 'Read.', second: 'Read again.' },
  models: ['haiku'],
  rule: () => 'rejected',
  admits: () => false,
})
const checked = await check('echo 8; exit 3', { exit: 3, expect: '8' })
const recomputed = await recompute(8.01, ['echo', '8'], { tolerance: 0.1 })
const debated = await debate('State the rate.', { check: 'grep -q RATE', original: 'None.', label: 'debate' })
const findings = [{ title: 'The rate is 8.', ...judged, own: 1 }]
const concluded = conclude({ findings, headline: 'HEADLINE', body: 'BODY', notes: ['NOTE'], sections: { SECTION: findings } })
const endless = (number) => ({ findings: [{ title: `fault ${number}`, ...yes }], complete: true })

return {
  exports: Object.fromEntries(Object.entries(library).map(([name, value]) => [name, typeof value])),
  schemas: { evidenceSchema, findingSchema, resultSchema, verdictSchema, 'shape()': shape({ fix: 'What to change.' }) },
  shapes: {
    vote: cast,
    panel: judged,
    check: checked,
    recompute: recomputed,
    compare: compare(1, 2, { tolerance: 0 }),
    debate: debated,
    conclude: concluded,
    blind: blind([1, 2]),
  },
  values: {
    majority: ballots.map((votes) => majority(votes)),
    tieKeeps: ballots.map((votes) => tieKeeps(votes)),
    unanimous: ballots.map((votes) => unanimous(votes)),
    vote: [cast.voter, cast.outcome, (await vote('Is it?')).voter],
    panel: [judged.outcome, voters(judged)],
    'panel, with options': [custom.outcome, voters(custom), custom.votes[0].outcome],
    check: checked.outcome,
    recompute: recomputed.outcome,
    compare: [0, 1].map((tolerance) => compare({ total: 1 }, { total: 2 }, { tolerance }).outcome),
    debate: [debated.verdict, debated.ship, debated.converged, debated.outcome],
    conclude: ['HEADLINE', 'BODY', 'NOTE', 'SECTION'].filter((word) => concluded.summary.includes(word)),
    attempt: await attempt(''),
    retry: await retry(() => null),
    'retry, with options': await retry((number) => number, { attempts: 5, until: (value) => value === 4 }),
    untilClean: await untilClean(endless),
    'untilClean, with options': await untilClean(endless, { maxPasses: 5, key: 'outcome' }),
    dedupe: [dedupe([1, 1, 2]), dedupe([{ a: 1, b: 1 }, { a: 1, b: 2 }], 'a')],
    chunk: chunk([1, 2, 3, 4, 5], 4),
    rank: rank([{ severity: 'P2' }, { severity: 'P0' }]),
    blind: blind([1, 2]).map(({ label }) => label),
    fence: ['Title', 'some text'].filter((word) => fence('Title', 'some text').includes(word)),
    escapeMarkdown: escapeMarkdown('*a*\n[b]'),
  },
}
