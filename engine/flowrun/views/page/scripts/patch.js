// Drawing again changes only what differs, so focus, scroll, selection, typed text and open sections stay.

const keyOf = node => node.id || node.dataset?.key

/** Makes `parent` show `children`. An element is paired with the old one of its id or data-key, or else by its order. */
function patch(parent, children) {
  const old = Map.groupBy(parent.childNodes, node => `${node.nodeName} ${keyOf(node) ?? ''}`)
  for (const alike of old.values()) alike.reverse()
  const nodes = children.flat(3).filter(Boolean).map(child => {
    const fresh = child instanceof Node ? child : new Text(child)
    const match = old.get(`${fresh.nodeName} ${keyOf(fresh) ?? ''}`)?.pop()
    if (match && match !== fresh) update(match, fresh)
    return match ?? fresh
  })
  for (const unused of [...old.values()].flat()) unused.remove()
  let next = parent.firstChild
  for (const node of nodes) {
    if (node === next) next = next.nextSibling
    else parent.insertBefore(node, next)
  }
}

function update(node, fresh) {
  if (node instanceof Text) {
    // Text that only grew keeps its selection.
    if (!fresh.data.startsWith(node.data)) node.data = fresh.data
    else if (fresh.length > node.length) node.appendData(fresh.data.slice(node.length))
    return
  }
  if (node instanceof HTMLDetailsElement) {
    node.lazyContent = fresh.lazyContent
    if (node.open) unfold(fresh)
    fresh.open = node.open
  }
  for (const name of node.getAttributeNames()) if (!fresh.hasAttribute(name)) node.removeAttribute(name)
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) === value) continue
    // The content security policy refuses a style that is set as an attribute.
    if (name === 'style') node.style.cssText = value
    else node.setAttribute(name, value)
  }
  for (const name in { ...node.handlers, ...fresh.handlers }) node[name] = fresh.handlers?.[name] ?? null
  node.handlers = fresh.handlers
  patch(node, [...fresh.childNodes])
}
