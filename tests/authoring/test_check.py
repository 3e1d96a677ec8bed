import pytest

from flowrun.core import folders


def check(flow, source, *flags):
    out = flow.cli("check", flow.script(source), "--json", *flags)
    return out.code, out.result[0]


def assert_findings(flow, source, *flags):
    """A line that ends in `// SEVERITY: WORDS` must have that finding, and any other line none."""
    wanted = {
        number: line.rpartition("// ")[2].split(": ", 1)
        for number, line in enumerate(source.splitlines(), 1)
        if "// error: " in line or "// warning: " in line
    }
    code, report = check(flow, source, *flags)
    found = [(one["line"], one["severity"], one["message"]) for one in report["findings"]]
    assert [line for line, _, _ in found] == list(wanted), found
    for line, severity, message in found:
        assert (severity, wanted[line][1] in message) == (wanted[line][0], True), message
    assert code == any(severity == "error" for severity, _ in wanted.values())


def test_unknown_globals_are_found_by_scope(flow):
    assert_findings(
        flow,
        """
        import { majority as most } from 'flowrun'
        const { a, b: [c, ...d] = [] } = args, budget = { left: 1 }
        for (const item of d) log(item, a, c, most, budget.left, later(), hoisted)
        function later(e = 1, { f } = {}) { return [e, f, arguments, class G { h = G }, (i) => i] }
        { var hoisted; let inner = 1 }
        try { later() } catch ({ message }) { log(message) }
        if (typeof process !== 'undefined') log(process.env)
        globalThis.made = 1
        log(made, `${'text about undefinedThing()'}`)
        log(inner) // error: "inner"
        log({ item }) // error: "item"
        await paralel([]) // error: Did you mean "parallel"
        require('fs') // error: no Node.js
        try { fetch('x') } catch {} // warning: Use flow.fetch
        await flow.exce('ls') // error: Did you mean "exec"
        flow.verdict(a ? 'confirmed' : 'failed') // error: not 'failed'
        """,
    )


def test_check_knows_exactly_the_globals_that_a_run_has(flow):
    names = flow.run("return Object.getOwnPropertyNames(globalThis)").result
    absent = ["performance", "call_python", "dukpy", "setInterval"]
    findings = check(flow, f"return [{', '.join(names + absent)}]")[1]["findings"]
    assert [one["message"].split('"')[1] for one in findings] == absent


def test_options_are_judged_as_a_run_would_judge_them(flow):
    flow.write(".claude/agents/a.md", "---\nname: security\n---\nLook.")
    flow.config('[aliases]\ncheap = "haiku"')
    assert_findings(
        flow,
        """
        const TEXT = { type: 'strnig' }, GROWN = { type: 'object', required: 'mended below' }
        GROWN.required = []
        const SHARED = { effort: 'hihg' } // error: effort
        await agent('x', { model: 'Cheap', agentType: 'security', label: 7, schema: GROWN, stallMs: null })
        await agent('x', { model: args.model, schema: args.schema, evidence: true, ...args.more })
        await agent('x', { ...SHARED })
        await agent('y', SHARED)
        await agent('x', { lable: 'a' }) // warning: Did you mean "label"
        await agent('x', { readonly: args.safe }) // error: Did you mean "readOnly"
        await agent('x', { model: args.big ? 'opsu' : 'haiku' }) // error: unknown model "opsu"
        await agent('x', { agentType: 'securty' }) // error: Did you mean "security"
        await agent('x', { agentType: 'maybe' }).catch(() => null) // warning: not found
        await agent('x', { schema: { properties: { a: TEXT } } }) // error: invalid schema
        await agent('x', { evidence: true }) // error: needs a schema
        await agent('x', { tools: ['Bash()'] }) // error: malformed tool rule
        await agent('x', { grants: ['wirte'] }) // error: unknown grant
        await agent({ prompt: 'x' }) // error: must be a string
        await flow.exec('ls', { timeout: 5 }) // warning: no option "timeout"
        await flow.need('netwrok') // error: unknown grant
        await workflow('verfy') // error: Did you mean "verify"
        """,
    )
    assert flow.api.requests == []


def test_a_call_that_nobody_awaits_is_a_warning(flow):
    assert_findings(
        flow,
        """
        const later = agent('a'), all = ['b'].map((p) => agent(p))
        await Promise.all([later, ...all, agent('c').then(log)])
        await parallel([() => agent('d')])
        void agent('meant to be dropped')
        function own(agent) { agent('not the API') }
        agent('e') // warning: nobody awaits this agent()
        agent('f').then(log) // warning: nobody awaits
        const unused = parallel([]) // warning: nobody awaits this parallel()
        const review = agent('g') // warning: uses a promise
        log(review.findings, `${review}`)
        const { code } = flow.exec('ls') // warning: uses a promise
        all.forEach(async (p) => { await agent(p) }) // warning: forEach()
        await all.map((p) => agent(p)) // warning: map()
        return agent('h')
        """,
    )


def test_a_prompt_that_says_read_only_needs_an_agent_that_is(flow):
    assert_findings(
        flow,
        """
        const RULES = 'You are READ-ONLY.'
        const brief = (file) => `Review ${file}. Do not modify any files.`
        await agent(`${RULES} Look.`, { readOnly: true })
        await agent(RULES, { agentType: 'Explore' })
        await agent(RULES, { tools: 'Read, Grep' })
        await agent(RULES, { grants: [] })
        await agent(RULES, args.options)
        await agent('Make the id field read-only. The ledger is read-only. Read only the diff.')
        await agent('Fix the page. Consult the catalogs (read-only material), and add a safe read-only tool.')
        await agent('Edit the page. Read both guides ' + 'READ-ONLY, for their style.')
        await agent('Look through the repository (read-only) for dead code.') // warning: Add readOnly: true
        await agent('Read-only. Update notes.md with what you find.') // warning: Add readOnly: true
        const found = await agent(RULES + ' Look.') // warning: Add readOnly: true
        await agent(`Fix these: ${found}`)
        await agent(brief('a'), { tools: ['Read', 'Bash'] }) // warning: Do not modify any files
        """,
    )


@pytest.mark.parametrize(
    ("source", "grants"),
    [
        ("await agent('Review the diff. Never run git push.')", []),
        ("await agent('Fix the bug', { readOnly: true })", []),
        ("await agent('Fix the bug')", ["write"]),
        (
            "const run = (p) => agent(p)\nawait run('Fix it, then git commit and git push')",
            ["commit", "network"],
        ),
        ("await agent('x', { tools: ['WebSearch', 'mcp__db__query'] })", ["mcp=db", "web"]),
        ("await flow.need('write', 'env=TOKEN')", ["env=TOKEN", "write"]),
        ("await flow.exec('make', { grants: ['network'] })", ["network"]),
        ("await flow.fetch('http://localhost:3000/a')", ["web=localhost"]),
        ("const tree = await flow.worktree()\nawait tree.apply()", ["write"]),
        ("await workflow('child')", ["web"]),
    ],
)
def test_the_grants_that_a_script_seems_to_need(flow, source, grants):
    flow.script("await flow.fetch(args.url); await workflow('flow')", "child.js")
    assert check(flow, source)[1]["allow"] == grants


def test_portable_lists_what_claude_code_would_refuse_or_ignore(flow):
    source = """
        import { majority } from 'flowrun' // error: refuses imports
        export const meta = { // error: not the first statement
          name: 'a', description: 'b',
          args: { type: 'string' }, // warning: ignores meta.args
        }
        log(meta.name) // error: hides meta
        log(new Date(0), 'Date.now()', Math.max(1))
        log(Date.now()) // error: Date.now()
        log(new Date()) // error: new Date()
        log(Math.random()) // error: Math.random()
        log(new URL('https://example.com')) // error: has no URL
        await flow.glob('*') // error: has no flow
        await agent('x', { model: 'opus', schema: { type: 'object', properties: { madeUp: {} } } })
        await agent('x', { readOnly: true }) // warning: ignores the option readOnly
        await agent('x', { schema: { type: 'array' } }) // error: root
        await agent('x', { schema: { type: 'object', madeUp: 1 } }) // error: "madeUp"
        await parallel([1].map(() => agent('x'))) // error: a promise in parallel()
    """
    assert_findings(flow, source, "--portable")
    assert check(flow, source)[1]["findings"] == []
    assert_findings(flow, "return 1 // error: no `export const meta", "--portable")
    assert_findings(
        flow, "export const meta = { name: 'a', description: 'b' }\nreturn agent('x')", "--portable"
    )


def test_every_file_is_reported_with_places_and_the_worst_exit_code(flow):
    flow.write("good.js", "await agent('Fix the bug')")
    flow.write("lib.js", "export const f = () => missing")
    flow.write("faulty.js", "import './lib.js'\nexport const meta = { args: { type: 'strnig' } }")
    flow.write("broken.js", "const a = 1\nconst a = 2")
    out = flow.cli("check", "broken.js", "faulty.js", "good.js")
    assert out.code == 2
    for line in (
        'broken.js:2:7  error: SyntaxError: "a" is already declared',
        "  2 | const a = 2",
        "faulty.js:2:21  error: meta.args: invalid schema",
        'lib.js:1:24  error: unknown global "missing"',
        "faulty.js: 2 errors",
        "good.js: ok\n  seems to need: --allow write",
    ):
        assert line in out.stdout
    assert [flow.cli("check", name).code for name in ("good.js", "faulty.js", "absent.js")] == [0, 1, 2]


def test_await_before_a_callee_in_parentheses_is_no_unknown_global(flow):
    script = flow.script("const [one, two] = [() => 1, () => 2]\nreturn await (args ? one : two)(args, 1)")
    out = flow.cli("check", script)
    assert out.code == 0, out.stdout


def test_the_bundled_workflows_have_no_findings(flow):
    reports = flow.cli("check", *folders.bundled("workflows").glob("*.js"), "--json").result
    assert reports
    assert [one for report in reports for one in report["findings"]] == []
