"""What Claude's servers refuse because of who asks, and not what. Sources are named as in rules.py."""

from tests.doubles.replies import error

WORKSPACE = "wrkspc_01Example"
ACCOUNT_ERRORS = [
    # anthropics/claude-code#54311
    error(400, "This organization has been disabled."),
    # anthropics/claude-code#88505
    error(400, "Identity verification is required to continue."),
    # docs/api/errors
    error(400, "You have reached your specified workspace API usage limits."),
    # SenteLabsAI/OpenExecutive#128
    error(
        400,
        "This API key is not scoped to a workspace, so this request must include the "
        "anthropic-workspace-id header with the ID of the workspace to use.",
    ),
    # anthropics/claude-code#2656
    error(
        400, "Access to Anthropic models is not allowed from unsupported countries, regions, or territories."
    ),
    # pydantic/pydantic-ai#8170
    error(400, "data retention mode 'default' is not available for this model"),
    # Reports, of Bedrock
    error(404, "Model use case details have not been submitted for this account."),
]


def spanning_workspaces(reply):
    """The key belongs to no one workspace: docs/manage-claude/authentication."""

    def answer(request):
        given = request.headers.get("anthropic-workspace-id")
        if given is None:
            return error(
                400,
                "anthropic-workspace-id is required when authenticating with an identity-linked API key; "
                "send the id of the workspace this request acts in.",
            )
        if not given.startswith("wrkspc_"):
            return error(400, "anthropic-workspace-id header must be a valid workspace ID.")
        return reply(request) if given == WORKSPACE else error(404, f"Workspace `{given}` not found.")

    return answer


def gateway(reply, **headers):
    """It wants these headers, and the version that Claude Code 2.1.358 was seen to send.

    That program sends ANTHROPIC_API_KEY as x-api-key, and ANTHROPIC_AUTH_TOKEN as a bearer token.
    """

    def answer(request):
        if any(request.headers.get(name.replace("_", "-")) != value for name, value in headers.items()):
            return error(401)
        if request.headers["anthropic-version"] != "2023-06-01":
            return error(400, "unknown anthropic-version")
        return reply(request)

    return answer
