// Marks one canvas for browser_canvas.css, brings it into view, and gives its name.
(canvas) => {
  canvas.setAttribute('data-flowrun-alone', '')
  canvas.scrollIntoView({ block: 'center', inline: 'center', behavior: 'instant' })
  const siblings = [...canvas.getRootNode().querySelectorAll('canvas')]
  const name = canvas.id ? `canvas#${canvas.id}` : `canvas ${siblings.indexOf(canvas) + 1}`
  return `${name} (${canvas.clientWidth}x${canvas.clientHeight})`
}
