// A symptom's reproduction and its fix, as one experiment whose control is the fix.
import { runExperiment } from './examiner.js'
import { listOf, shape } from './shapes.js'
import { shellWord } from './text.js'

const QUOTED = 4000
const text = { type: 'string', minLength: 1 }

/** What an agent is asked for. */
export const REPRODUCTION = {
  reproduction: 'A shell command that exits non-zero while the symptom is there. Empty if you have none.',
  files: {
    type: 'object',
    description: 'The text of each new file that the command needs, by path.',
    additionalProperties: { type: 'string' },
  },
  fix: {
    ...listOf(
      shape({ path: text, old: { type: 'string', description: 'Empty to make a new file.' }, new: { type: 'string' } }),
    ),
    description: 'The smallest edits that remove the cause. Empty if you have none.',
  },
}

/** Runs them, and gives `{ call, command, files, control, result }`, as trial() does. */
export async function reproduce({ reproduction: command, files, fix }, { timeoutMs, ...options }) {
  const edits = fix.map(edit => ({ path: edit.path, old: edit.old, new: edit.new }))
  return runExperiment({ command, files, control: { edits }, timeoutMs }, options)
}

/** What the runs hold against the cause, if anything. */
export function objection({ control, result }) {
  if (result.asIs?.code === 0 && !result.asIs.timedOut) return 'The reproduction does not fail.'
  if (result.outcome === 'fails' || !control.edits.length) return null
  return result.control ? 'The symptom is still there after the fix.' : result.reason
}

/** Whether the command ran to its end and failed. A shell gives 126 and above if it never ran, or was killed. */
export const failed = ({ result: { asIs } }) => asIs?.code > 0 && asIs.code < 126 && !asIs.timedOut

/** The run on the project as it is, as a citation. */
export function citationOf({ command, result: { asIs } }) {
  const quote = [asIs.stdout.trim(), asIs.stderr.trim()].filter(Boolean).join('\n').slice(-QUOTED)
  return { command, ...(asIs.timedOut ? {} : { code: asIs.code }), ...(quote ? { quote } : {}), checked: true }
}

function writing([path, content]) {
  const [file, folder] = [path, path.replace(/\/?[^/]*$/, '')].map(name => shellWord(`./${name}`))
  return [
    path.includes('/') && `mkdir -p ${folder}`,
    `printf %s ${shellWord(content)} > ${file}`,
    content.startsWith('#!') && `chmod +x ${file}`,
  ].filter(Boolean)
}

/** Shell commands that write the experiment's files and run it. */
export const reproductionScript = ({ command, files }) =>
  [...Object.entries(files).flatMap(writing), command].join('\n')

/** A shell command that makes the control's edits. */
export const fixScript = ({ result }) => `printf %s ${shellWord(result.diff)} | patch -p1`
