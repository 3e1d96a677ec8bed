"""Optional dependencies, and how to get them."""

import contextlib
import importlib.util
import json
import shlex
import sys
from urllib.parse import unquote, urlsplit


def missing_extra(extra: str, module: str) -> str | None:
    """None if `module` can be imported, else a message with the command that installs its extra."""
    with contextlib.suppress(ModuleNotFoundError):
        if importlib.util.find_spec(module):
            return None
    command = shlex.join([sys.executable, "-m", "pip", "install", *_requirement(extra)])
    return f'the "{extra}" extra is not installed. Install it with: {command}'


def _requirement(extra: str) -> list[str]:
    """Names the place that this copy came from, since the package is in no registry."""
    from importlib import metadata

    try:
        origin = json.loads(metadata.distribution("flowrun-engine").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        origin = {}
    url = origin.get("url")
    if url is None:
        return [f"path/to/flowrun[{extra}]"]
    if vcs := origin.get("vcs_info"):
        # Older versions of pip refuse a URL with no host after the @.
        url = url.replace("file:///", "file://localhost/", 1)
        return [f"flowrun-engine[{extra}] @ {vcs['vcs']}+{url}@{vcs['commit_id']}"]
    if not url.startswith("file:"):
        return [f"flowrun-engine[{extra}] @ {url}"]
    editable = ["-e"] if origin.get("dir_info", {}).get("editable") else []
    return [*editable, f"{unquote(urlsplit(url).path)}[{extra}]"]
