// Shows the settings that a script can see. An undecided grant would suspend the run.
await parallel([() => agent('one'), () => agent('two')])
return {
  budget: budget.total,
  'web=a.example': await flow.need('web=a.example'),
  'web=b.example': await flow.need('web=b.example'),
  write: await flow.need('write'),
}
