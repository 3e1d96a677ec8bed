"""How Codex is started, so that it has no tools, hooks or servers of its own."""

import asyncio
import json
import os
from pathlib import Path
from typing import Any, get_args

from flowrun.core.messages import Effort
from flowrun.models.installed.process import ProgramProcess

THREAD: dict[str, Any] = {
    "ephemeral": True,
    # With no environment, it has no shell and no files.
    "environments": [],
    "sandbox": "read-only",
    "approvalPolicy": "never",
    "developerInstructions": "",
    "experimentalRawEvents": True,
}
_FEATURES_OFF = (
    *("shell_tool", "unified_exec", "shell_snapshot", "view_image", "image_generation", "sleep_tool"),
    *("code_mode", "code_mode_only", "multi_agent", "multi_agent_v2", "goals", "memories", "hooks"),
    *("apps", "plugins", "tool_suggest", "browser_use", "computer_use", "unbounded_connection_retries"),
)
_SETTINGS = {
    **{f"features.{name}": False for name in _FEATURES_OFF},
    "web_search": "disabled",
    "agents.enabled": False,
    "tools.experimental_request_user_input.enabled": False,
    "skills.include_instructions": False,
    "skills.bundled.enabled": False,
    "include_environment_context": False,
    "include_permissions_instructions": False,
    "project_doc_max_bytes": 0,
    "notify": [],
    # flowrun has already bounded each result.
    "tool_output_token_limit": 1_000_000,
}
# No setting turns these off. With `tool_mode`, the model would see only what its own script prints.
_TOOLS_OF_A_MODEL = ("tool_mode", "multi_agent_version", "apply_patch_tool_type", "supports_search_tool")


def flags(catalog: Path) -> list[str]:
    settings = {**_SETTINGS, "model_catalog_json": str(catalog)}
    pairs = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in settings.items())
    return [word for pair in pairs for word in ("-c", pair)]


def variables() -> dict[str, str]:
    """A proxy cannot reach the probe."""
    direct = os.environ.get("NO_PROXY") or os.environ.get("no_proxy") or "localhost"
    return dict.fromkeys(("NO_PROXY", "no_proxy"), f"{direct},127.0.0.1")


class ModelCatalog:
    """Codex's own list of models, without the tools that each brings along. A run makes it once."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._lock = asyncio.Lock()
        self._efforts: dict[str, list[str]] = {}

    async def path(self, command: str, folder: Path) -> Path:
        """Raises ProgramEnded or OSError."""
        async with self._lock:
            if not self._file.exists():
                process = await ProgramProcess.start([command, "debug", "models"], folder, {})
                try:
                    models = (await process.read())["models"]
                finally:
                    await process.stop()
                for model in models:
                    self._efforts[model["slug"]] = [
                        one["effort"] for one in model["supported_reasoning_levels"]
                    ]
                    model["experimental_supported_tools"] = []
                    for key in _TOOLS_OF_A_MODEL:
                        model.pop(key, None)
                self._file.write_text(json.dumps({"models": models}))
        return self._file

    def nearest_effort(self, model: str, wanted: Effort) -> str:
        levels = get_args(Effort)
        offered = [level for level in levels if level in self._efforts.get(model, ())] or [wanted]
        return str(min(offered, key=lambda level: abs(levels.index(level) - levels.index(wanted))))
