import { check, conclude, trial, unanimous } from 'flowrun'
import { needingVotes } from './lib/approval.js'
import { concludeDenied } from './lib/result.js'
import { withOutcome } from './lib/rules.js'
import { count } from './lib/text.js'
import { decide } from './lib/votes.js'

export const meta = {
  name: 'go-no-go',
  description:
    'Decide on a release: fresh auditors check it against primary sources, and GO needs every vote',
  whenToUse: 'Just before you tag, publish or deploy',
  phases: [{ title: 'Audit', detail: 'Your checks, and an auditor and an examiner for each criterion' }],
  args: {
    type: 'object',
    additionalProperties: false,
    properties: {
      release: {
        type: 'string',
        default: 'The project in the workspace, as it stands.',
        description: 'What is to be released: its version, where it goes and what it promises.',
      },
      criteria: {
        type: 'array',
        items: { type: 'string' },
        minItems: 1,
        default: [
          'It builds, its tests pass, and no test was skipped or weakened to make them pass.',
          'Its version, notes and docs agree with each other and with what the code does.',
          'A new user can install and start it, and an upgrade breaks nothing that the notes do not mention.',
          'It ships no secret, debug setting or unfinished work, and no unsafe default.',
        ],
        description: 'What must be true, one auditor each.',
      },
      checks: {
        type: 'array',
        items: { type: 'string' },
        default: [],
        description: 'Commands that must exit with 0. Each has a vote.',
      },
      web: {
        type: 'boolean',
        default: false,
        description: 'Let the auditors open pages, such as CI results or a registry. Needs the web grant.',
      },
      models: {
        type: 'array',
        items: { type: 'string', pattern: '^[^,]+$' },
        minItems: 1,
        default: ['opus', 'inherit'],
        description: 'The models of the auditors, taken in turn.',
      },
      timeoutMs: {
        type: 'integer',
        minimum: 1,
        default: 600000,
        description: 'How long one check, or one run of an experiment, may take.',
      },
    },
  },
}

const AUDIT = `The claim is that the release meets the criterion. Other auditors have the other criteria. One
experiment can show a blocker, but seldom that a whole criterion holds, so cite what shows each part of it.`

async function audit(criterion, index) {
  const name = `auditor ${index + 1}`
  const judged = await trial(
    { claim: 'The release meets the criterion.', criterion, 'the release, as its owner describes it': args.release },
    {
      angles: { [name]: AUDIT },
      label: name,
      agentType: 'flowrun:release-tester',
      model: args.models[index % args.models.length],
      grants: args.web ? ['web'] : [],
      experimentMs: args.timeoutMs,
    },
  )
  return { title: criterion, ...needingVotes(judged, unanimous) }
}

async function runCheck(command) {
  const cast = await check(command, { timeoutMs: args.timeoutMs })
  return { title: `This passes: ${command}`, ...decide([cast]), basis: 'check' }
}

phase('Audit')
if (args.web && !(await flow.need('web'))) return concludeDenied('web', 'to open pages')
const checks = args.checks.filter(command => command.trim())
const findings = await Promise.all([...checks.map(runCheck), ...args.criteria.map(audit)])

const [blockers, unverified] = ['rejected', 'unverified'].map(outcome => withOutcome(findings, outcome))
const go = unanimous(findings) === 'confirmed'
const result = conclude({
  findings,
  headline: go
    ? `GO, with ${findings.length} of ${count(findings.length, 'vote')}.`
    : `NO-GO: ${count(blockers.length, 'blocker')}, and ${count(unverified.length, 'vote')} missing.`,
  sections: { 'Blockers: these do not hold': blockers, Unverified: unverified },
})
return { ...result, decision: go ? 'GO' : 'NO-GO' }
