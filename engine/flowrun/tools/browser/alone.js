// Puts browser_alone.css in force for one element, and gives the function that undoes that.
// An adopted sheet works whatever the page's content security policy says.
(element, css) => {
  const sheet = new CSSStyleSheet()
  sheet.replaceSync(css)
  const roots = new Set([document, element.getRootNode()])
  for (const root of roots) root.adoptedStyleSheets.push(sheet)
  element.setAttribute('data-flowrun-alone', '')
  return () => {
    element.removeAttribute('data-flowrun-alone')
    for (const root of roots) root.adoptedStyleSheets = root.adoptedStyleSheets.filter((one) => one !== sheet)
  }
}
