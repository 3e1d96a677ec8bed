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

/** The schema of an object that must have all of `fields`. A string describes a text field. */
export function shape(fields, base = {}) {
  const properties = { ...base.properties }
  for (const [name, field] of Object.entries(fields)) {
    properties[name] = typeof field === 'string' ? { type: 'string', description: field } : field
  }
  const required = new Set([...(base.required ?? []), ...Object.keys(fields)])
  return { ...base, type: 'object', properties, required: [...required] }
}

export const listOf = items => ({ type: 'array', items })

export const oneOf = (...values) => ({ type: 'string', enum: values })
