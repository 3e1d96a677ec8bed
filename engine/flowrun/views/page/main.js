const sections = [
  verdictsSection(),
  problemsSection(),
  currentCalls.length > 0 && graphSection(),
  timelineSection(),
  costSection(),
  run.calls.length > 0 && callsSection(),
  aboutSection(),
].filter(Boolean)

fill(document.querySelector('main'), {}, [overview(), notices(), sections])
fill(document.querySelector('nav'), {}, sections.map(one => h('a', { href: `#${one.id}` }, one.getAttribute('aria-label'))))

document.getElementById('theme').addEventListener('click', () => {
  const { style } = document.documentElement
  const dark = style.colorScheme ? style.colorScheme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches
  style.colorScheme = dark ? 'light' : 'dark'
})

document.addEventListener('keydown', event => {
  if (event.key !== '/' || drawer.open || event.target === filters.words) return
  event.preventDefault()
  filters.words.focus()
})
