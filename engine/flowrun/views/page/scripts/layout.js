// Arranges the graph from top to bottom. A box holds one call or several, and stands below all that it waited for.

const LAYOUT = { shortestChain: 4, narrowest: 124, smallest: 72, gap: 12, wire: 6 }

const mean = values => values.reduce((sum, value) => sum + value, 0) / (values.length || 1)

/** A unit is one call, or a long chain of calls of one phase that nothing else enters or leaves. */
function unitsOf(calls, links) {
  const linkTo = new Map(links.flatMap(link => link.calls.map(id => [id, link])))
  const linksFrom = Map.groupBy(links.flatMap(link => link.after), id => id)
  const chains = new Map()
  for (const call of calls) {
    const link = linkTo.get(call.id)
    const alone = link?.after.length === 1 && link.calls.length === 1 && linksFrom.get(link.after[0]).length === 1
    const chain = alone && chains.get(link.after[0])
    chains.set(call.id, chain && chain[0].phase === call.phase ? chain : []).get(call.id).push(call)
  }
  const units = new Map()
  const waits = new Map([[undefined, { units: [], row: 0 }]])
  for (const call of calls) {
    const [chain, link] = [chains.get(call.id), linkTo.get(call.id)]
    const folded = chain.length >= LAYOUT.shortestChain
    if (!waits.has(link)) {
      const before = link.after.map(id => units.get(id))
      waits.set(link, { units: before, row: before.reduce((most, unit) => Math.max(most, unit.row + 1), 0) })
    }
    const wait = waits.get(link)
    units.set(call.id, (folded && units.get(chain[0].id)) || { calls: folded ? chain : [call], wait, row: wait.row })
  }
  return [...new Set(units.values())]
}

/** Puts a row's units in boxes that fit the width, and keeps apart what it can. */
function boxesOf(units, fit) {
  for (const { wait } of units) {
    wait.sources ??= Map.groupBy(wait.units, unit => unit.box)
    wait.key ??= [...wait.sources.keys()].map(box => box.id).join()
  }
  const phase = unit => unit.calls[0].phase
  const keys = [unit => unit, unit => `${unit.wait.key} ${phase(unit)}`, phase, unit => unit.wait.key, () => 0]
  const groups = keys.map(key => [...Map.groupBy(units, key).values()]).find(found => found.length === 1 || fit(found))
  return groups.map(members => {
    const calls = members.flatMap(unit => unit.calls)
    const box = { id: calls[0].id, row: members[0].row, calls, units: members, from: [], targets: 0 }
    for (const unit of members) unit.box = box
    return box
  })
}

/** The boxes that this one came after. A source is `whole` if all of this box waited for all of it. */
function sourcesOf({ units }) {
  const waits = [...new Set(units.map(unit => unit.wait))]
  return [...new Set(waits.flatMap(wait => [...wait.sources.keys()]))].map(box => ({
    box,
    whole: waits.every(wait => wait.sources.get(box)?.length === box.units.length),
  }))
}

/** Several boxes that waited for the same several others get a joint, in place of a line for each pair. */
function edgesInto(boxes) {
  const sources = new Map(boxes.map(box => [box, sourcesOf(box)]))
  const key = box => sources.get(box).map(source => (source.whole ? source.box.id : `some of ${source.box.id}`)).join()
  return [...Map.groupBy(boxes, key).values()].flatMap(targets => {
    const shared = sources.get(targets[0])
    const joint = targets.length > 1 && shared.length > 1 && { isJoint: true, row: targets[0].row, from: [] }
    if (joint) for (const box of targets) box.from.push({ box: joint, whole: shared.every(source => source.whole) })
    return (joint ? [joint] : targets).flatMap(to => shared.map(source => ({ ...source, to })))
  })
}

/** An edge gets a place of its own in each row that it passes, so that it never runs behind a box. */
function route(edges, rows) {
  const wires = new Map()
  const connect = (box, to, whole) => to.from.some(one => one.box === box) || to.from.push({ box, whole })
  for (const { box } of edges) box.targets += 1
  for (const { box, to, whole } of edges) {
    const bundle = box.targets > 1 ? `from ${box.id}` : `to ${(to.id ??= `joint ${box.id}`)}`
    let last = box
    for (let row = box.row + 1; row < to.row; row++) {
      const key = `${bundle} ${whole} ${row}`
      if (!wires.has(key)) rows[row].push(wires.set(key, { row, whole, width: LAYOUT.wire, from: [] }).get(key))
      connect(last, wires.get(key), whole)
      last = wires.get(key)
    }
    connect(last, to, whole)
  }
}

const spanOf = items => items.reduce((sum, item) => sum + item.width + LAYOUT.gap, -LAYOUT.gap)
const centreAbove = item => mean(item.from.map(({ box }) => (box.isJoint ? centreAbove(box) : box.x)))

/** Sets each `x` as near as it can be to the middle of what the item came after, within `reach` of the axis. */
function spread(row, reach) {
  const clusters = []
  for (const item of row) item.x = centreAbove(item)
  for (const item of row.toSorted((a, b) => a.x - b.x)) {
    let items = [item]
    const left = () => Math.max(-reach, Math.min(reach - spanOf(items), mean(items.map(one => one.x)) - spanOf(items) / 2))
    while (clusters.length && clusters.at(-1).right + LAYOUT.gap > left()) items = [...clusters.pop().items, ...items]
    clusters.push({ items, left: left(), right: left() + spanOf(items) })
  }
  for (let { items, left } of clusters) {
    for (const item of items) {
      item.x = left + item.width / 2
      left += item.width + LAYOUT.gap
    }
  }
}

/** Gives rows of boxes and wires. `measure(box, most)` gives a box's size, at a width of no more than `most`. */
function layOut(calls, links, width, measure) {
  // Where there is room for many, a cut label is the lesser loss. On a phone, a list of whole ones is.
  const least = units => measure({ units, calls: units.flatMap(unit => unit.calls) }, width > 600 ? LAYOUT.narrowest : width)
  const fit = groups => groups.length * LAYOUT.smallest <= width && spanOf(groups.map(least)) <= width
  const rows = [...Map.groupBy(unitsOf(calls, links), unit => unit.row).values()].map(units => boxesOf(units, fit))
  route(rows.flatMap(edgesInto), rows)
  for (const row of rows) {
    const boxes = row.filter(item => item.calls)
    let room = width - spanOf(row.filter(item => !item.calls))
    for (const box of boxes) Object.assign(box, measure(box, width))
    for (const [index, box] of boxes.sort((a, b) => a.width - b.width).entries()) {
      Object.assign(box, measure(box, Math.max(room / (boxes.length - index) - LAYOUT.gap, LAYOUT.smallest)))
      room -= box.width + LAYOUT.gap
    }
  }
  const reach = rows.reduce((widest, row) => Math.max(widest, spanOf(row)), width) / 2
  for (const row of rows) spread(row, reach)
  return rows
}
