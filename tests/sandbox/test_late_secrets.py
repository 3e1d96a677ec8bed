"""Ignored .env files that come after the sandbox has started. Only sandlock can keep them back."""

import pytest

from tests.doubles.messages_api import text, tool

pytestmark = [
    pytest.mark.usefixtures("back_end"),
    pytest.mark.parametrize("working_back_end", ["sandlock"], indirect=True),
]
SEARCH = "grep -rhs ^TOKEN= . | sort"


@pytest.mark.slow(but=["[moved-"])
@pytest.mark.parametrize(
    "late", ["moved", ".env", "api/.ENV.local", "new/.env", ".envs/live", ".env.d/live", ".env/live"]
)
def test_a_running_command_cannot_read_a_secret_that_comes_late(flow, listen, late):
    ignored = ".env\n.ENV.*\nlive\n"
    flow.repo({".gitignore": ignored, "api/.env.example": "TOKEN=example\n", ".envs/test": "TOKEN=test\n"})
    flow.write("old/.env", "TOKEN=hush\n")
    flow.write("venv/.env/pyvenv.cfg", "TOKEN=venv\n")
    server, told = listen(), []

    def arrive():
        if late == "moved":
            (flow.workspace / "old").rename(flow.workspace / "moved")
        else:
            flow.write(late, "TOKEN=hush\n")

    def reply(request):
        told.extend(request.tool_results)
        return text("done") if request.turn else tool("Bash", command=f"curl -s {server.url} >&-; {SEARCH}")

    server.on_request, flow.api.reply = arrive, reply
    grant = f"service=localhost:{server.port}"
    assert flow.run(f"await agent('x', {{grants: ['{grant}']}})", "--allow", grant).code == 0

    assert server.received and r"TOKEN=example\nTOKEN=test\nTOKEN=venv" in str(told)
    assert "hush" not in str(told)


def test_a_late_file_that_is_no_secret_shows_in_the_next_command_of_the_same_sandbox(flow):
    flow.repo({".gitignore": ".env\n"})
    commands, told = ["sleep 60 & echo $! > /tmp/job", f"kill $(cat /tmp/job) && {SEARCH}"], []

    def reply(request):
        told.extend(request.tool_results)
        if request.turn == 1:
            flow.write(".env.example", "TOKEN=example\n")
        return tool("Bash", command=commands[request.turn]) if request.turn < 2 else text("done")

    flow.api.reply = reply
    assert flow.run("await agent('x', {readOnly: true})").code == 0

    assert "TOKEN=example" in str(told)
