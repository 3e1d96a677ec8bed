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
