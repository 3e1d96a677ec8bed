"""The command line: what it accepts, and how it exits."""

import signal
from functools import partial

import click

from flowrun.cli.main import cli


def commands(flow):
    top = click.Context(cli, **cli.context_settings)
    found = {"flowrun": _command(top)}
    for name in cli.list_commands(top):
        found[f"flowrun {name}"] = _command(click.Context(cli.get_command(top, name), parent=top))
    return found


def _command(context):
    options, arguments, required = {}, {}, []
    for param in context.command.get_params(context):
        about = param.to_info_dict()
        if isinstance(param, click.Argument):
            names = [str(len(arguments) + 1)]
            arguments[names[0]] = _value(about)
        else:
            names = sorted(param.opts, key=len)
            takes = {"takes": "nothing"} if param.is_flag else _value(about)
            options |= {name: takes | ({"means": names[-1]} if name != names[-1] else {}) for name in names}
        required += names if param.required else []
    return {"arguments": arguments, "options": options, "required": required}


def _value(about):
    kind = about["type"]
    value = {
        "takes": {"Int": "integer", "IntRange": "integer", "Float": "number"}.get(kind["param_type"], "text")
    }
    if "choices" in kind:
        value["choices"] = list(kind["choices"])
    if about["multiple"] or about["nargs"] == -1:
        value["repeats"] = True
    if about["default"] not in (None, ()):
        value["default"] = about["default"]
    return value


def run_exit_codes(flow):
    def ending(*args):
        return {"exit": flow.run(*args).code, "status": flow.show()["status"]}

    return {
        "the script returns": ending("return await agent('hello')"),
        "the script throws": ending("throw new Error('no')"),
        "a call fails": ending("return await agent('REFUSE-ME')"),
        "a cap is reached": ending("return await agent('hello')", "--max-agents", 0),
        "a grant is undecided": ending("await flow.need('write')"),
        "a question is open": ending("await flow.ask('Go on?')"),
        "the verdict is confirmed": ending("await agent('REFUSE-ME'); flow.verdict('confirmed')"),
        "the verdict is rejected": ending("flow.verdict('rejected')"),
        "the verdict is unverified": ending("flow.verdict('unverified')"),
    }


def signal_exit_codes(flow):
    script = flow.script("log('waiting'); await new Promise((done) => setTimeout(done, 30_000))")
    # Under nohup the child would inherit an ignored SIGHUP.
    hears_hang_up = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)
    found = {}
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        with flow.spawn("run", script, preexec_fn=hears_hang_up) as process:
            assert any("waiting" in line for line in process.stderr)
            process.send_signal(number)
            process.communicate()
        found[number.name] = {"exit": process.returncode, "status": flow.show()["status"]}
    return found


def command_exit_codes(flow):
    good, broken = flow.script("return 1", "good.js"), flow.script("return (", "broken.js")
    flow.write("pack/workflows/one.js", "return 1")

    def cases(result):
        return flow.script(f"cases: [{{ name: one, expect: {{ result: {result} }} }}]", "good.test.yaml")

    def code(*args):
        return flow.cli(*args).code

    def resume_after_a_change():
        flow.run("return await agent('hello')")
        flow.write("new.txt", "changed")
        return code("resume", "last")

    return {
        "--version": code("--version"),
        "an unknown command": code("nonsense"),
        "an unknown option": code("run", good, "--nonsense"),
        "run, left out": code(good),
        "run, a script that does not load": code("run", broken),
        "run, an unknown workflow": code("run", "nonsense"),
        "run, args that break the schema": code("run", "flowrun:verify", "-a", "allowEmpty=nonsense"),
        "resume, a finished run": code("resume", "last"),
        "resume, an unknown run": code("resume", "nonsense"),
        "show, an unknown call": code("show", "last", "nonsense"),
        "report": code("report", "last"),
        "check, no findings": code("check", good),
        "check, a warning": code("check", flow.script("await agent('a', { nonsense: 1 })")),
        "check, an error": code("check", flow.script("await nonsense()")),
        "check, a script that does not load": code("check", broken),
        "test, a case passes": code("test", cases(1)),
        "test, a case fails": code("test", cases(2)),
        "test, no cases": code("test"),
        "new": code("new", "mine"),
        "new, a name that is taken": code("new", "mine"),
        "add": code("add", "pack"),
        "run, an added workflow": code("pack:one"),
        "add --remove": code("add", "--remove", "pack"),
        "add --remove, an unknown collection": code("add", "--remove", "pack"),
        "resume, a changed workspace": resume_after_a_change(),
        "rm": code("rm", "last"),
        "rm, an unknown run": code("rm", "nonsense"),
    }
