// Brings a canvas into view, and describes it.
(canvas) => {
  canvas.scrollIntoView({ block: 'center', inline: 'center', behavior: 'instant' })
  const style = getComputedStyle(canvas)
  const [top, right, bottom, left] = ['Top', 'Right', 'Bottom', 'Left'].map(
    (side) => parseFloat(style[`border${side}Width`]) + parseFloat(style[`padding${side}`]),
  )
  const width = Math.round(canvas.offsetWidth - left - right)
  const height = Math.round(canvas.offsetHeight - top - bottom)
  const number = [...canvas.getRootNode().querySelectorAll('canvas')].indexOf(canvas) + 1
  return {
    name: `canvas${canvas.id ? `#${canvas.id}` : ` ${number}`} (${width}x${height})`,
    hasArea: width > 0 && height > 0,
    inset: Math.max(top, right, bottom, left),
  }
}
