"""A user who works while an agent does."""

from tests.doubles.messages_api import text, tool


def before_and_after(flow, use, change, **options):
    """What one agent is told for the same call, before the user's change and right after it."""
    told = []

    def reply(request):
        told.extend(one.text for one in request.tool_results)
        if request.turn == 1:
            change()
        return tool(use[0], **use[1]) if request.turn < 2 else text("done")

    flow.api.reply = reply
    assert flow.run(f"return await agent('look', {options})").code == 0
    return told
