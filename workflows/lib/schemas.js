// Only the bundled folder may import these files. Whatever a workflow imports from './lib/' must reach them
// through 'flowrun', or a copy of that workflow would not load.
import evidence from '../../schemas/evidence.json'
import finding from '../../schemas/finding.json'
import result from '../../schemas/result.json'
import verdict from '../../schemas/verdict.json'

// `$schema` is allowed only at a root, and these are meant to be nested in other schemas.
const nestable = ({ $schema, title, ...schema }) => schema

export const evidenceSchema = nestable(evidence)
export const findingSchema = nestable(finding)
export const verdictSchema = nestable(verdict)
export const resultSchema = result
