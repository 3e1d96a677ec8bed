"""The variables and the private home folder that commands get."""

import contextlib
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from flowrun.core.disk import mark_of, remove_tree, status_of
from flowrun.policy.places import Places
from flowrun.policy.policy import Policy
from flowrun.sandbox.session import Session
from flowrun.sandbox.toolchain import LOCATIONS
from flowrun.workspace.git import GitError, git, split_paths

_PASSED = (
    *LOCATIONS,
    *("PATH", "USER", "LOGNAME", "LANG", "LANGUAGE", "TZ", "CI", "LD_LIBRARY_PATH", "PKG_CONFIG_PATH"),
    *("CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS", "SDKROOT", "DEVELOPER_DIR", "PYTHONPATH", "NODE_PATH"),
    *("PYENV_VERSION", "CONDA_DEFAULT_ENV", "NVM_BIN", "RUSTUP_TOOLCHAIN", "RBENV_VERSION", "GEM_PATH"),
    *("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "EMAIL"),
    *("LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME"),
    *("SHELL", "TERM", "COLORTERM", "NO_COLOR", "FORCE_COLOR", "NODE_ENV", "RUSTFLAGS", "RUST_BACKTRACE"),
    *("PYTHONHASHSEED", "PYTHONIOENCODING", "PYTHONUTF8", "PYTHONWARNINGS", "CGO_ENABLED", "GOFLAGS"),
)
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
# Signing needs the user's keys, and housekeeping would copy every object into the layer.
_GIT_NEEDS = {
    "commit.gpgsign": "false",
    "tag.gpgsign": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "core.fsmonitor": "",
    "core.editor": "true",
}
_GIT_KEPT = re.compile(
    r"(user|author|committer)\.(name|email)|core\.(autocrlf|eol|ignorecase|precomposeunicode)"
    r"|init\.defaultbranch|pull\.(rebase|ff)|push\.(default|autosetupremote)|filter\.lfs\.\w+"
)
_GIT_FILES = {"core.excludesfile": "ignore", "core.attributesfile": "attributes"}
_FORCED = ".config/git/forced"


def find_shell() -> str:
    return shutil.which("bash", path=f"/usr/local/bin:{os.defpath}") or shutil.which("bash") or "/bin/sh"


def inherited_by_shells() -> list[object]:
    """What commands get of the user's variables and of their settings of git, to tell when that changes."""
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
    config = os.environ.get("GIT_CONFIG_GLOBAL") or Path.home() / ".gitconfig"
    files = [config, *(usual / name for name in ("config", *_GIT_FILES.values()))]
    return [*map(os.environ.get, _PASSED), *(mark_of(status_of(os.path.realpath(one))) for one in files)]


def variables_for(
    policy: Policy, session: Session, cwd: Path, secrets: Collection[str], users: Mapping[str, str]
) -> dict[str, str]:
    """A test can notice any variable, so each is the user's own or is needed. `secrets` hold model keys."""

    def inherited(names: Iterable[str]) -> dict[str, str]:
        return {name: users[name] for name in names if name in users and name not in secrets}

    places = policy.places
    variables = {"PATH": os.defpath, **inherited(_PASSED)}
    if session.spec.network:
        # A proxy's address may hold a password.
        names = (*_PROXIES, *map(str.upper, _PROXIES))
        variables |= {name: os.environ[name] for name in names if "@" not in os.environ.get(name, "@")}
    # Or `git status` would put an index in the layer, which would hide the user's later commits.
    variables["GIT_OPTIONAL_LOCKS"] = "0"
    if (forced := session.spec.home / _FORCED).exists():
        variables |= {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": "include.path",
            "GIT_CONFIG_VALUE_0": str(forced),
        }
    folders = {"HOME": session.spec.home, "TMPDIR": session.temp, "PWD": session.place_of(cwd)}
    variables |= {name: str(places.seen(folder)) for name, folder in folders.items()}
    if places.plugin_root:
        variables["CLAUDE_PLUGIN_ROOT"] = str(places.seen(places.plugin_root))
    if places.root != places.workspace:
        # A worktree has its own copy of an activated venv, whose editable installs lead to the worktree.
        for name in {"PATH", "VIRTUAL_ENV", "PYTHONPATH"} & users.keys():
            listed = users[name].split(os.pathsep)
            variables[name] = os.pathsep.join(_in_worktree(folder, places) for folder in listed)
    granted = inherited(grant.target for grant in policy.held("env") if grant.target)
    return variables | session.variables | granted


def _in_worktree(folder: str, places: Places) -> str:
    if not Path(folder).is_relative_to(workspace := places.seen(places.workspace)):
        return folder
    counterpart = places.root / Path(folder).relative_to(workspace)
    return str(places.seen(counterpart)) if counterpart.exists() else folder


async def git_settings(root: Path) -> dict[str, str]:
    """The user's identity, and the other settings of theirs that change what git writes.

    Those that must outrank the repository's own have `_FORCED` before their key.
    """
    inherited = {name: os.environ[name] for name in ("GIT_CONFIG_GLOBAL",) if name in os.environ}
    try:
        fields = split_paths(await git(root, "config", "--list", "-z", "--show-scope", env=inherited))
    except GitError:
        return {}
    scopes: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for scope, entry in zip(fields[::2], fields[1::2], strict=False):
        key, has_value, value = entry.partition("\n")
        scopes[scope][key] = value if has_value else "true"
    own = scopes["local"] | scopes["worktree"]
    forced = {key: value for key, value in _GIT_NEEDS.items() if own.get(key, value) != value}
    if any(key.startswith("include") for key in own):
        # The included file may be out of the shell's sight.
        forced |= {key: value for key, value in own.items() if _GIT_KEPT.fullmatch(key)}
    kept = {
        key: value for key, value in scopes["global"].items() if _GIT_KEPT.fullmatch(key) or key in _GIT_FILES
    }
    return kept | {_FORCED + key: value for key, value in forced.items()}


def furnish(private: Path, real_home: Path, links: Mapping[str, Path], settings: Mapping[str, str]) -> None:
    """Makes a private home that has the toolchains and git's settings, and no credentials. Slow."""
    home = private / "home"
    # A run that was killed leaves its layers behind.
    for left in private.glob("*"):
        remove_tree(left, ignore_errors=True)
    for folder in (home / ".config/git", private / "output"):
        folder.mkdir(parents=True)
    for name, target in links.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).symlink_to(target)
    kept = {**settings, **_GIT_NEEDS, "safe.directory": "*"}
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or real_home / ".config", "git")
    for key, name in _GIT_FILES.items():
        with contextlib.suppress(OSError):
            shutil.copyfile(os.path.expanduser(kept.pop(key, usual / name)), home / ".config/git" / name)
    if shutil.which("gh"):
        kept["credential.https://github.com.helper"] = "!gh auth git-credential"
    if forced := {key.removeprefix(_FORCED): kept.pop(key) for key in settings if key.startswith(_FORCED)}:
        _write_config(home / _FORCED, forced)
    _write_config(home / ".gitconfig", kept)


def _write_config(path: Path, settings: Mapping[str, str]) -> None:
    path.write_bytes(git_config(settings))


def git_config(settings: Mapping[str, str]) -> bytes:
    return os.fsencode("".join(_git_entry(*pair) for pair in settings.items()))


def ignore_in_git(private: Path, relative: Path) -> None:
    """Keeps the shell's git from adding a folder of the repository. Slow."""
    pattern = re.sub(r"([^\w/.-])", r"\\\1", str(relative))
    with (private / "home/.config/git/ignore").open("ab") as file:
        file.write(os.fsencode(f"\n/{pattern}/\n"))


def _git_entry(key: str, value: str) -> str:
    section, _, rest = key.partition(".")
    subsection, _, name = rest.rpartition(".")
    header = f'{section} "{subsection}"' if subsection else section
    escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'[{header}]\n\t{name} = "{escaped}"\n'
