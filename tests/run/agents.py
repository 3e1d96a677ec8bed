"""A model for tests whose agents work through the shell."""

from tests.doubles.messages_api import error, text, tool


def shell_by_prompt(commands, broken=()):
    """An agent runs the command of its prompt, if there is one, and answers with the output."""

    def reply(request):
        if request.prompt in broken:
            return error(400)
        if request.turn:
            return text(request.tool_results[0].text)
        return tool("Bash", command=commands[request.prompt]) if request.prompt in commands else text("ok")

    return reply
