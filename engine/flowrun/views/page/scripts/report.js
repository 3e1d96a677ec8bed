// The host of a report, which has every call's details in its own file.

const { details, shared, ...reported } = JSON.parse(document.getElementById('data').textContent)

function searchText(one) {
  const said = () => [...one.transcript, ...one.rejected].map(entry => `${entry.who}\n${entry.text}`)
  return (one.searchText ??= [one.prompt, one.result, ...said()].join('\n').toLowerCase())
}

showRun(reported, {
  details(id) {
    const folded = Object.entries(details[id].folded).map(([name, index]) => [name, shared[index]])
    return { ...details[id], folded: Object.fromEntries(folded) }
  },
  search: terms => terms.map(term => reported.calls.map(call => call.id).filter(id => searchText(details[id]).includes(term))),
})
