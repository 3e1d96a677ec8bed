// What a script asks of citations, and which of them it can trust with no examiner between.

const ref = { type: 'string', description: 'The id under the result of one of your tool calls, such as t1.' }

/** With `ref` in the schema, the engine attaches the `output` of every citation, so no model can write one. */
export const withRef = evidence => ({
  ...evidence,
  items: { type: 'object', properties: { ref, ...evidence.items.properties } },
})

/** Whether the engine found it, and in the project as it is, not as its agent had changed it. */
export const isSound = citation => citation.checked === true && !citation.changed

/** A page or a file that is cited by `ref` alone was opened, but may say nothing on the matter. */
export const isQuoted = citation => Boolean(citation.quote?.trim())
