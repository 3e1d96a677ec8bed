// Gives the type of each global, and of each member of those that flowrun itself makes.
const typesOf = (object) =>
  Object.fromEntries(Object.getOwnPropertyNames(object).sort().map((name) => [name, typeof object[name]]))

return {
  globalThis: typesOf(globalThis),
  flow: typesOf(flow),
  'flow.worktree()': typesOf(await flow.worktree()),
  budget: typesOf(budget),
  console: typesOf(console),
  Intl: typesOf(Intl),
  // A real one would need a browser.
  'simulated steps': { screenshot: await flow.screenshot('.') },
}
