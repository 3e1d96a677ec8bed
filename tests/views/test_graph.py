"""Which calls the report says led to which."""

import sqlite3
from contextlib import closing

import pytest

from tests.doubles.messages_api import default_reply, error
from tests.released.records import snapshot
from tests.views.samples import page_data

HELPERS = """
    const a = (label, options) => agent(label, { label, ...options })
    const sleep = ms => new Promise(done => setTimeout(done, ms))
"""
SHAPES = {
    "sequence": ("await a('x'); await a('y'); await a('z')", "x; y < x; z < y"),
    "parallel in different phases": (
        "await parallel(['x', 'y', 'z'].map(n => () => a(n, { phase: n }))); await a('end')",
        "x; y; z; end < x y z",
    ),
    "five stages in one phase": (
        """
        await a('s1'); await parallel([() => a('s2'), () => a('t2')]); await a('s3')
        await Promise.all([a('s4'), a('t4')]); await a('s5')
        """,
        "s1; s2 < s1; t2 < s1; s3 < s2 t2; s4 < s3; t4 < s3; s5 < s4 t4",
    ),
    "barrier between two fans": (
        "await Promise.allSettled([a('x'), a('y')]); await parallel([() => a('p'), () => a('q')])",
        "x; y; p < x y; q < x y",
    ),
    "pipeline": (
        "await pipeline([1, 2, 3], n => a(`x${n}`), (_, n) => a(`y${n}`)); await a('end')",
        "x1; x2; x3; y1 < x1; y2 < x2; y3 < x3; end < y1 y2 y3",
    ),
    "barrier inside a pipeline": (
        """
        const votes = (_, n) => parallel(['v', 'w'].map(v => () => a(v + n)))
        await pipeline([1, 2], n => a(`x${n}`), votes, (_, n) => a(`j${n}`))
        """,
        "x1; x2; v1 < x1; w1 < x1; v2 < x2; w2 < x2; j1 < v1 w1; j2 < v2 w2",
    ),
    "loop": (
        "for (const n of [1, 2]) { await parallel([() => a(`x${n}`), () => a(`y${n}`)]); await a(`j${n}`) }",
        "x1; y1; j1 < x1 y1; x2 < j1; y2 < j1; j2 < x2 y2",
    ),
    "awaited in another order": (
        "const [x, y, z] = [a('x'), a('y'), a('z')]; await y; await z; await x; await a('end')",
        "x; y; z; end < x y z",
    ),
    "started early and awaited late": (
        "const early = a('early'); await a('x'); await a('y'); await early; await a('end')",
        "early; x; y < x; end < early y",
    ),
    "fan-out awaited late": (
        """
        const fan = parallel([() => a('p'), () => a('q')])
        await a('x'); await a('y'); await fan; await a('end')
        """,
        "p; q; x; y < x; end < p q y",
    ),
    "one result shared by a pipeline's items": (
        """
        const shared = a('s1').then(() => a('s2')).then(() => a('s3'))
        const wait = async () => { await shared }
        const fan = (_, n) => parallel([() => a(`y${n}`)])
        await pipeline([1, 2], n => a(`x${n}`), wait, fan, (_, n) => a(`z${n}`))
        """,
        "s1; s2 < s1; s3 < s2; x1; x2; y1 < s3 x1; y2 < s3 x2; z1 < y1; z2 < y2",
    ),
    "a settled promise shared by a pipeline's items": (
        """
        const ready = Promise.resolve()
        await pipeline([1, 2], n => a(`x${n}`), async (_, n) => { await ready; return a(`y${n}`) })
        """,
        "x1; x2; y1 < x1; y2 < x2",
    ),
    "timer between calls": (
        "await parallel([() => a('x'), () => a('y')]); await sleep(1); await a('z')",
        "x; y; z < x y",
    ),
    "timers after a barrier": (
        """
        await parallel([() => a('x'), () => a('y')])
        await parallel([1, 2, 3].map(n => async () => { await sleep(n); await a(`z${n}`) }))
        """,
        "x; y; z1 < x y; z2 < x y; z3 < x y",
    ),
    "retries in catch and finally": (
        """
        const fails = async n => { await a(`x${n}`); throw new Error('no') }
        await Promise.all([1, 2].map(n => fails(n).catch(() => a(`r${n}`)).finally(() => a(`f${n}`))))
        await a('end')
        """,
        "x1; x2; r1 < x1; r2 < x2; f1 < r1; f2 < r2; end < f1 f2",
    ),
    "for await": (
        "for await (const _ of [a('x'), a('y')].values()) log('one'); await a('end')",
        "x; y; end < x y",
    ),
    "race": ("await Promise.race([a('x'), sleep(1e6)]); await a('y')", "x; y < x"),
    "steps": (
        "await flow.glob('*.txt'); await a('x'); await flow.glob('*.md')",
        "*.txt; x < *.txt; *.md < x",
    ),
    "child workflows": (
        "await a('x'); await parallel([1, 2].map(n => () => workflow('child', n))); await a('end')",
        "x; c1 < x; d1 < c1; e1 < c1; c2 < x; d2 < c2; e2 < c2; end < d1 e1 d2 e2",
    ),
    "child with no calls": ("await a('x'); await workflow('child', 0); await a('y')", "x; y < x"),
}
CHILD = """
    if (!args) return
    await a(`c${args}`)
    await parallel([() => a(`d${args}`), () => a(`e${args}`)])
"""


def edges(flow):
    data = page_data(flow)
    labels = {call["id"]: call["label"].split()[-1] for call in data["calls"] if not call.get("earlier")}
    found = {label: set() for label in labels.values()}
    for link in data["graph"]["links"]:
        found |= {labels[call]: {labels[one] for one in link["after"]} for call in link["calls"]}
    return found


def parsed(shape):
    pairs = (part.partition("<") for part in shape.split(";"))
    return {label.strip(): set(after.split()) for label, _, after in pairs}


def run_shape(flow, name, *flags):
    flow.write(".claude/workflows/child.js", HELPERS + CHILD)
    source, shape = SHAPES[name]
    out = flow.run(HELPERS + source, *flags)
    assert out.code == 0, out.stderr
    return parsed(shape)


@pytest.mark.slow(but=["-at once]"])
@pytest.mark.parametrize("flags", [["--dry-run"], ["--concurrency", "1"]], ids=["at once", "one by one"])
@pytest.mark.parametrize("name", SHAPES)
def test_a_call_follows_just_those_that_the_script_waited_for(flow, name, flags):
    expected = run_shape(flow, name, *flags)

    assert edges(flow) == expected


@pytest.mark.parametrize("name", ["pipeline", "loop", "child workflows"])
def test_a_resumed_run_has_the_graph_of_an_unbroken_one(flow, name):
    flow.write(".claude/workflows/child.js", HELPERS + CHILD)
    source, shape = SHAPES[name]
    assert flow.run(HELPERS + source, "--max-agents", "4").code == 4

    assert flow.resume("--max-agents", "20")[0].code == 0

    assert edges(flow) == parsed(shape)


def test_a_failed_call_leads_to_its_retry(flow):
    flow.api.reply = lambda request: error(400, "no") if "first" in request.prompt else default_reply(request)
    flow.run(HELPERS + "await a('first') ?? await a('retry')")

    assert edges(flow) == parsed("first; retry < first")


def test_a_child_that_threw_stands_between_its_calls_and_its_parent(flow):
    flow.write(".claude/workflows/child.js", HELPERS + "await a('c'); throw new Error('no')")
    flow.run(
        HELPERS
        + """
        await parallel([() => a('x'), () => a('y')])
        await parallel([() => workflow('child'), () => a('beside')])
        await a('end')
        """
    )

    assert edges(flow) == parsed("x; y; c < x y; beside < x y; child < c; end < child beside")


@pytest.mark.slow
def test_a_long_queue_of_the_script_s_own_is_one_chain(flow):
    source = """
        await a('plan')
        let last = null
        const inTurn = async n => { await last; await flow.glob(`*.${n}`) }
        await Promise.all([...Array(450).keys()].map(n => (last = inTurn(n))))
    """
    flow.run(HELPERS + source, "--dry-run")

    assert page_data(flow)["graph"]["links"] == [{"after": [n], "calls": [n + 1]} for n in range(1, 451)]


def test_a_pool_made_with_race_has_no_line_that_others_imply(flow):
    source = """
        const pool = new Set()
        for (let n = 0; n < 12; n++) {
            const one = a(`x${n}`).then(() => pool.delete(one))
            if (pool.add(one).size === 3) await Promise.race(pool)
        }
        await Promise.all(pool)
    """
    flow.run(HELPERS + source, "--concurrency", "1")

    assert edges(flow)["x11"] == {"x6", "x7", "x8"}


def test_waits_that_grow_with_the_square_of_the_calls_are_thinned(flow, monkeypatch):
    monkeypatch.setattr("flowrun.views.page.graph._MOST_WAITS", 20)
    source = """
        const later = []
        for (const [n, one] of [...Array(12).keys()].map(n => a(`x${n}`)).entries()) {
            await one
            later.push(a(`y${n}`))
        }
        await Promise.all(later)
    """
    flow.run(HELPERS + source, "--dry-run")

    found = edges(flow)

    assert page_data(flow)["graph"]["thinned"]
    assert found["y3"] == {"x0", "x1", "x2", "x3"}
    assert len(found["y11"]) == 2 and "x11" in found["y11"]


def test_watching_waits_leaves_promises_as_the_standard_has_them(flow):
    """The result is that of Node.js."""
    source = """
        const order = []
        const note = name => () => void order.push(name)
        class Own extends Promise {}
        function Old() {}
        Old.prototype = Object.create(Promise.prototype)
        const inherited = new Old().constructor.name
        Old.prototype.constructor = Old
        const jobs = [
            (async () => Promise.resolve())().then(note('returned')),
            Promise.all([1, Promise.resolve()]).then(note('all')),
            Promise.race([Promise.resolve()]).then(note('race')),
            Promise.resolve().finally(() => {}).then(note('finally')),
            Promise.resolve({ then: done => done() }).then(note('thenable')),
            (async () => { await Own.resolve(); order.push('subclass') })(),
            (async () => { await Promise.resolve(); order.push('await') })(),
        ]
        await Promise.allSettled(jobs)
        const names = [inherited, new Old().constructor.name, new Proxy(jobs[0], {}).constructor.name]
        return [...order, ...names, Promise.all.name].join(' ')
    """

    expected = "await all race thenable returned subclass finally Promise Old Promise all"
    assert flow.run(source).result == expected


def test_watching_waits_hides_no_unhandled_rejection(flow):
    out = flow.run("Promise.resolve((async () => null.field)()); await agent('x')")

    assert "an unhandled rejection" in out.stderr


@pytest.mark.parametrize("name", list(SHAPES)[:7])
def test_edges_are_inferred_from_ticks_where_the_record_has_no_waits(flow, name):
    expected = run_shape(flow, name, "--concurrency", "1")
    [path] = flow.state.rglob("*.sqlite")
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE events SET data = json_remove(data, '$.after')")

    assert page_data(flow)["graph"]["inferred"]
    assert edges(flow) == expected


def test_a_released_record_of_awaited_calls_is_one_chain(flow):
    snapshot.restore(flow, "0.1.0", "mid-agent")

    data = page_data(flow)

    calls = [call["id"] for call in data["calls"]]
    assert len(calls) > 10
    assert data["graph"]["links"] == [{"after": [call - 1], "calls": [call]} for call in calls[1:]]
