"""Runs in the background, and the commands that steer them."""

ASKS = "return await flow.ask('Ship?', { choices: ['go', 'stop'] })"


def test_a_detached_run_waits_for_its_answer(flow, live):
    run = live.start(ASKS)
    question = live.question()
    assert (question["text"], question["choices"], flow.show()["status"]) == (
        "Ship?",
        ["go", "stop"],
        "running",
    )
    assert flow.cli("answer", run, "STOP").code == 0
    out = flow.cli("wait", run)
    assert (out.code, out.result, out.stderr) == (0, "stop", "")
