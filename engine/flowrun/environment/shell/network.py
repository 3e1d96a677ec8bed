"""Tells when a command plainly failed for want of the network."""

import re

from flowrun.policy.programs import may_run
from flowrun.sandbox.ports import listening_ports

_CLIENTS = ("curl", "wget", "gh", "glab", "ssh", "scp", "rsync", "nc", "npx", "uvx")
_INSTALLERS = ("pip", "pip3", "npm", "pnpm", "yarn", "uv", "cargo", "go", "gem", "bundle", "poetry")
_INSTALLER_VERBS = {"install", "ci", "i", "add", "sync", "get", "fetch", "view", "pip", "mod"}
_GIT_VERBS = {"push", "pull", "fetch", "clone", "ls-remote", "submodule"}
_NO_NETWORK = re.compile(
    r"could(n't| not) resolve (host|proxy)|unable to resolve host|temporary failure in name resolution"
    r"|name or service not known|nodename nor servname|network is unreachable"
    r"|\b(EAI_AGAIN|ENOTFOUND|ENETUNREACH)\b"
    r"|error connecting to [\w.-]+|dial (tcp|udp):? lookup|dns error|gh auth login|set the GH_TOKEN",
    re.IGNORECASE,
)
_REFUSED = re.compile(
    r"connection refused|ECONNREFUSED|failed to connect|couldn't connect|unable to connect|connect to host",
    re.IGNORECASE,
)
_HOST = r"(\[[0-9a-f:]+\]|[\w.-]+)"
_ADDRESS = re.compile(
    rf"://(?:[^/@\s]*@)?{_HOST}(?::(\d+))?|(?:connect to(?: host)?) {_HOST} port (\d+)", re.I
)
_LOOPBACK = re.compile(r"(.*\.)?localhost|127\.[\d.]+|\[?::1\]?|0\.0\.0\.0")
_CURL_NO_HOST, _CURL_NO_CONNECTION = 6, 7


def may_use_network(command: str) -> bool:
    return "://" in command or _runs_client(command)


def wanted_network(command: str, code: int, stdout: str, stderr: str) -> bool:
    """A failing test that prints such words is not plain; nor is a server of the agent's own being down."""
    is_client = _runs_client(command)
    said = stderr + (stdout if is_client and (code or "2>&1" in command) else "")
    if not (code or is_client):
        return False
    is_curl = bool(may_run(command, "curl"))
    if _NO_NETWORK.search(said) or (is_curl and code == _CURL_NO_HOST):
        return True
    if not (_REFUSED.search(said) or (is_curl and code == _CURL_NO_CONNECTION)):
        return False
    addresses = [(one[0] or one[2], one[1] or one[3]) for one in _ADDRESS.findall(f"{command}\n{said}")]
    listening = listening_ports()
    return any(
        int(port or 80) in listening if _LOOPBACK.fullmatch(host) else is_client for host, port in addresses
    )


def _runs_client(command: str) -> bool:
    for program, *arguments in may_run(command, "git", *_CLIENTS, *_INSTALLERS):
        names = re.findall(r"ls-remote|\w+", " ".join(arguments))
        verbs = _GIT_VERBS & set(names) if program == "git" else _INSTALLER_VERBS & set(names[:1])
        if verbs or program in _CLIENTS:
            return True
    return False
