// The host of the page's parts. The address says whether this is the list or one run.

const isList = !location.pathname.includes('/runs/')
const waitingBadge = h('span', { id: 'waiting' })

function showList(news) {
  listed = news.runs
  drawList()
}

function showLiveRun(news) {
  // A resumed run can be stopped again, and so can its calls.
  if (news.run.status !== 'running' || news.run.timeline.ends.length !== run?.timeline.ends.length) sent.clear()
  showRun(news.run, { details: id => request(`calls/${id}`), search, runControls, callControls })
  const waiting = run.questions.length
  setTitle(`${run.name}: ${run.headline}`, waiting)
  patch(waitingBadge, [waiting > 0 && link({ at: 'run-controls' }, { class: 'pill unsure' }, count(waiting, 'question'))])
}

let searches = 0

/** A search reads every transcript, so one that the next letter replaces is never sent. */
async function search(terms) {
  const mine = ++searches
  await new Promise(resolve => setTimeout(resolve, 200))
  return mine === searches ? request('search', terms.join('\n')) : null
}

// The chosen theme lasts from one page to the next.
const { style: rootStyle } = document.documentElement
rootStyle.colorScheme = sessionStorage.getItem('theme') ?? ''
addEventListener('pagehide', () => sessionStorage.setItem('theme', rootStyle.colorScheme))

if (!isList) {
  document.querySelector('.brand').after(h('a', { class: 'home', href: '../../' }, 'All runs'))
  document.getElementById('theme').before(waitingBadge)
}
keepUp(isList ? showList : showLiveRun)
