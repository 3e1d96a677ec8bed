// Asks the server for news again and again, and says so when it gets none.

const GONE = 'flowrun ui is not answering, so this page is out of date. Your runs go on without it. Start it again, and open the address that it prints.'
const REPLACED = 'This page is out of date, since flowrun ui was started again. Open the new address that it printed.'

/** Why the page is out of date, if it is. */
let trouble = null
/** Asks for news at once. */
let hurry = () => {}

/** `path` is relative to the page. With a `body`, it is a POST. */
async function request(path, body, patience = 120) {
  let response, text
  try {
    response = await fetch(path, { method: body === undefined ? 'GET' : 'POST', body, signal: AbortSignal.timeout(patience * 1000) })
    text = await response.text()
  } catch {
    throw new Error(GONE)
  }
  if (!response.ok) throw new Error(response.status === 403 ? REPLACED : capital(text || response.statusText))
  return text ? JSON.parse(text) : null
}

/** Calls `show` whenever there is something new to show. */
async function keepUp(show) {
  let latest = null
  document.addEventListener('visibilitychange', () => hurry())
  for (;;) {
    const hurried = new Promise(resolve => (hurry = resolve))
    const [began, before, troubleBefore] = [performance.now(), latest, trouble]
    try {
      latest = (await request(`news?${new URLSearchParams(latest ? { seen: latest.version } : {})}`, undefined, 20)) ?? latest
      trouble = null
    } catch (error) {
      trouble = error.message
    }
    if (latest !== before || trouble !== troubleBefore) {
      patch(troubleBar, [troubleNotice()])
      document.body.classList.toggle('stale', trouble !== null)
      if (latest) show(latest)
      if (latest && !before) restoreScroll()
    }
    // However large a run is, the page spends most of its time at rest.
    const rest = Math.min(5000, Math.max(document.hidden ? 5000 : 1000, 5 * (performance.now() - began)))
    await Promise.race([hurried, new Promise(resolve => setTimeout(resolve, rest))])
  }
}

/** On a reload or Back, the browser gives up on the old position before the first news has come. A hash names its own. */
function restoreScroll() {
  const isReturn = performance.getEntriesByType('navigation')[0].type !== 'navigate'
  if (isReturn && !location.hash) scrollTo(0, sessionStorage.getItem(location.href))
  addEventListener('pagehide', () => sessionStorage.setItem(location.href, scrollY))
}

const troubleNotice = () => trouble && h('div', { class: 'notice bad', role: 'alert' }, trouble)
const troubleBar = h('div', { id: 'trouble', class: 'column' })
document.querySelector('.bar').append(troubleBar)

function setTitle(text, waiting) {
  document.title = `${waiting ? `(${waiting}) ` : ''}${text} · flowrun`
}
