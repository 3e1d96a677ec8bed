import { check, conclude, fence, unanimous, vote } from 'flowrun'
import { concludeDenied } from './lib/result.js'
import { withOutcome } from './lib/rules.js'
import { count, paragraphs } from './lib/text.js'
import { decide } from './lib/votes.js'

export const meta = {
  name: 'go-no-go',
  description:
    'Decide on a release: fresh auditors check it against primary sources, and GO needs every vote',
  whenToUse: 'Just before you tag, publish or deploy',
  phases: [{ title: 'Audit', detail: 'Your checks, and one auditor for each criterion' }],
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
        description: 'How long one check may take.',
      },
    },
  },
}

async function audit(criterion, index) {
  const prompt = paragraphs(
    fence('The release, as its owner describes it', args.release),
    'Decide whether the release meets the criterion below. Other auditors have the other criteria.',
    fence('The criterion', criterion),
  )
  const cast = await vote(prompt, {
    voter: `auditor ${index + 1}`,
    agentType: 'flowrun:release-auditor',
    model: args.models[index % args.models.length],
    grants: args.web ? ['web'] : [],
  })
  return { title: criterion, ...decide([cast]) }
}

async function runCheck(command) {
  return {
    title: `This passes: ${command}`,
    ...decide([await check(command, { timeoutMs: args.timeoutMs })]),
  }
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
