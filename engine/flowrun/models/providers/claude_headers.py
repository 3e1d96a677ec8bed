"""The headers that Anthropic, or a gateway in its place, needs beyond those of the SDK."""

import os

import anthropic

from flowrun.core.errors import Suspend
from flowrun.models.providers.endpoint import Endpoint, header_names


def extra_headers(endpoint: Endpoint, client: anthropic.AsyncAnthropic) -> dict[str, str]:
    """Raises Suspend."""

    def variable(name: str) -> str:
        return os.environ.get(name, "").strip() if endpoint.built_in else ""

    # With a profile or a federated identity, the SDK reads the variable itself.
    workspace = "" if client.credentials else variable("ANTHROPIC_WORKSPACE_ID")
    headers = {"anthropic-workspace-id": (endpoint.config.workspace_id or "").strip() or workspace}
    if client.base_url.host != "api.anthropic.com":
        # Gateways are built for what Claude Code sends. The SDK has a newer version, and only a bearer token.
        token = "" if endpoint.config.api_key_env else variable("ANTHROPIC_AUTH_TOKEN")
        headers["anthropic-version"] = "2023-06-01"
        headers["x-api-key"] = client.api_key or ""
        headers["authorization"] = token and f"Bearer {token}"
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            source = endpoint.workspace_setting if "workspace" in name else "ANTHROPIC_AUTH_TOKEN"
            raise Suspend(f"{source} holds characters that no header can. Set it again")
    users = [name.lower() for name in header_names("ANTHROPIC_CUSTOM_HEADERS") if endpoint.built_in]
    return {name: value for name, value in headers.items() if value and name not in users}
