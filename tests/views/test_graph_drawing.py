"""The report's graph, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.views.test_graph import HELPERS, run_shape
from tests.views.test_page import opened, report

pytestmark = pytest.mark.slow

# What a reader sees: the shapes that each line joins, followed through joints and past other rows.
TRACED = """() => {
    const ends = [...document.querySelectorAll('#graph .edge')].map(path =>
        [0, path.getTotalLength()].map(length => path.getPointAtLength(length)))
    const shapes = [...document.querySelectorAll('.graph > g')].map(shape => {
        const { x, y, width, height } = shape.querySelector('rect').getBBox()
        const name = shape.querySelector('text:not(.mark)').textContent
        return { name, top: { x: x + width / 2, y }, foot: { x: x + width / 2, y: y + height } }
    })
    const meets = (a, b) => Math.hypot(a.x - b.x, a.y - b.y) < 0.5
    const above = point => ends.filter(([, to]) => meets(to, point)).flatMap(([from]) =>
        shapes.find(shape => meets(shape.foot, from))?.name ?? above(from))
    return Object.fromEntries(shapes.map(shape => [shape.name, above(shape.top)]))
}"""


def traced(page):
    return {name: set(before) for name, before in page.evaluate(TRACED).items()}


def test_the_lines_join_the_calls_that_waited_for_each_other(flow):
    shapes = ["five stages in one phase", "barrier between two fans", "pipeline", "fan-out awaited late"]
    reports = [(run_shape(flow, name, "--dry-run"), report(flow).read_text()) for name in shapes]
    with opened(path := report(flow)) as page:
        for expected, html in reports:
            path.write_text(html)
            another = page.context.browser.new_page(offline=True)
            another.goto(path.as_uri())
            assert traced(another) == expected


def test_a_pipeline_of_842_agents_is_five_boxes_that_fit_a_phone(flow):
    source = """
        await a('plan')
        const vote = n => v => () => a(`vote ${n}.${v}`, { phase: 'Vote' })
        const votes = (_, n) => parallel([1, 2, 3, 4, 5].map(vote(n)))
        const stage = phase => (_, n) => a(`${phase} ${n}`, { phase })
        await pipeline([...Array(120).keys()], stage('Find'), votes, stage('Judge'))
        await a('report')
    """
    flow.run(HELPERS + source, "--dry-run", "--max-agents", "842")
    finders, votes, judges = "Find: 120 side by side", "Vote: 600 side by side", "Judge: 120 side by side"
    with opened(path := report(flow)) as page:
        phone = page.context.browser.new_page(offline=True, viewport={"width": 390, "height": 800})
        phone.goto(path.as_uri())
        for one in (page, phone):
            chain = {finders: {"plan"}, votes: {finders}, judges: {votes}, "report": {judges}}
            assert traced(one) == {"plan": set(), **chain}
            assert one.locator(".drawing").evaluate("box => box.scrollWidth <= box.clientWidth")
        expect(page.locator("#graph .edge.some")).to_have_count(2)
        expect(page.locator("#graph .speck")).to_have_count(840)

        judge = page.locator("#graph .speck", has_text="Judge 7 ·")
        judge.hover()
        own = [f"vote 7.{n}" for n in range(1, 6)]
        expect(page.locator("#graph .near")).to_contain_text([*own, "report"])
        expect(page.locator("#graph .near")).to_have_count(6)
        judge.click()
        expect(page.locator(".neighbours a")).to_have_text([*own, "report"])
        page.locator(".neighbours a").first.click()
        expect(page.locator(".neighbours a")).to_have_text(["Find 7", "Judge 7"])


def test_a_long_loop_is_one_box(flow):
    flow.run(HELPERS + "for (let n = 0; n < 15; n++) await a(`round ${n}`)", "--dry-run")
    with opened(report(flow)) as page:
        assert traced(page) == {"15 in turn": set()}
