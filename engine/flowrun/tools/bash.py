"""Bash: runs a command in the agent's sandbox."""

from typing import Any

from flowrun.core.text import uncoloured
from flowrun.core.tool_results import Sighting, ToolResult
from flowrun.environment.base import DEFAULT_SECONDS, ShellRequest
from flowrun.tools.base import STRING, ToolContext, tool_spec

_LONGEST_SECONDS = 600
_STREAM_BYTES = 20_000


def seconds_allowed(milliseconds: float | None) -> float:
    """How long a command may run, given the timeout that an agent asked for."""
    asked = milliseconds or 0
    return min(asked / 1000, _LONGEST_SECONDS) if asked > 0 else DEFAULT_SECONDS


class Bash:
    spec = tool_spec(
        "Bash",
        "Runs a bash command. Each starts afresh in the working folder; files and processes started "
        "with & remain. Long output is cut and saved to a file.",
        required={"command": STRING},
        optional={
            "timeout": {"type": "number", "description": "ms; default 120000, at most 600000"},
            "description": STRING,
        },
    )

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        command, seconds = arguments["command"], seconds_allowed(arguments.get("timeout"))
        ran = await context.environment.run(
            ShellRequest(command=command, timeout=seconds, limit=_STREAM_BYTES, describes=context.cites)
        )

        remarks = [f"Exit code {ran.code}"] if ran.code and not ran.timed_out else []
        if ran.timed_out:
            remarks.append(f"The command timed out after {seconds:g} seconds and was killed.")
        for name, stream in (("output", ran.output), ("error output", ran.errors)):
            if stream.saved:
                part = f"The first {stream.saved_mib} MiB of the" if stream.saved_mib else "The whole"
                remarks.append(f"{part} {name} is in {stream.saved}")
        printed = [uncoloured(text).removesuffix("\n") for text in (ran.output.text, ran.errors.text) if text]
        shown = "\n".join(
            uncoloured(part) for stream in (ran.output, ran.errors) for part in stream.parts if part
        )
        code = None if ran.timed_out or ran.exceeded else ran.code
        seen = Sighting(
            kind="command", source=command, text=shown, code=code, tainted=ran.tainted, changed=ran.changed
        )
        return ToolResult(
            text="\n".join(
                [*(printed or ["(no output)"]), *(f"[{line}]" for line in (*remarks, *ran.notes))]
            ),
            is_error=bool(ran.code),
            refusal=ran.refusal,
            seen=[seen],
            discarded=ran.discarded,
            sandbox=ran.sandbox,
        )
