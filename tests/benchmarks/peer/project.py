"""A made-up project, and what each agent does in it. No two agents read or seek the same thing."""

import os
import subprocess

AGENTS = 32
_IN_A_FOLDER = 20

_SCRIPT = """export const meta = { name: 'bench', description: 'A benchmark' }
const all = await parallel(Array.from({ length: AGENTS }, (_, n) => () => agent(`Be bench-agent-${n}.`)))
return `bench-answers=${all.filter((answer, n) => answer === `done ${n}`).length}`
"""


def _name(number, top="src"):
    folder = number // _IN_A_FOLDER
    return f"{top}/package{folder // _IN_A_FOLDER}/part{folder}/module{number}.py"


def _source(number):
    return "".join(
        f"def handle_{number}_{step}(request):\n    return request.total + {number * step}\n\n"
        for step in range(25)
    )


def make(workspace, files, agents):
    """`files` are committed. The ignored ones repeat their text, so a search that enters them is wrong."""
    workspace.mkdir(parents=True, exist_ok=True)
    for top, count in (("src", files), ("node_modules", files * 3 // 2)):
        for number in range(count):
            path = workspace / _name(number, top)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(_source(number))
    (workspace / ".gitignore").write_text("node_modules/\n.env\n")
    (workspace / ".env").write_text("TOKEN=none\n")
    (workspace / "bench.js").write_text(_SCRIPT.replace("AGENTS", str(agents)))
    git = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
    # Packed, as a clone is.
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"], ["repack", "-adq"]):
        subprocess.run([*git, *arguments], cwd=workspace, env={"PATH": os.environ["PATH"]}, check=True)


def steps(agent, workspace, files):
    """Each is a tool, its input, and a text that its result must hold once."""
    read = files * agent // AGENTS
    sought, shown = read + 1, read + 2
    pattern = rf"def handle_{sought}_7\(\w+\)"
    return [
        ("Read", {"file_path": str(workspace / _name(read))}, f"def handle_{read}_24("),
        ("Grep", {"pattern": pattern, "output_mode": "content"}, f"module{sought}.py:22:def handle_"),
        ("Bash", {"command": f"echo sum=$(({agent} + 1000))"}, f"sum={agent + 1000}"),
        ("Bash", {"command": f"head -n 1 {_name(shown)}"}, f"def handle_{shown}_0("),
        ("Bash", {"command": f"ls {_name(shown).rpartition('/')[0]}"}, f"module{shown}.py"),
    ]
