"""Finds the programs that a shell needs, which often live in the home folder beside the secrets."""

import contextlib
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from flowrun.core.disk import ancestry, outermost
from flowrun.policy.visibility import CREDENTIALS, SYSTEM
from flowrun.sandbox.session import PYTHON, SUPERVISOR

_SYSTEM = (
    *SYSTEM,
    *("/libx32", "/etc", "/opt", "/nix/store", "/gnu/store", "/snap", "/home/linuxbrew/.linuxbrew"),
    *("/sys/devices/system", "/sys/fs/cgroup", "/sys/kernel/mm", "/var/cache/fontconfig"),
    *("/var/lib/ca-certificates", "/run/current-system/sw"),
    *("/System/Library", "/System/Cryptexes", "/Library/Developer", "/Library/Frameworks", "/Library/Java"),
    *("/Applications/Xcode.app", "/private/var/db/timezone", "/private/var/db/dyld", "/private/var/select"),
)
_IN_HOME = (
    *(".pyenv", ".nvm", ".rustup", ".rbenv", ".rvm", ".asdf", ".nodenv", ".goenv", ".volta", ".fnm"),
    *(".sdkman/candidates", ".cargo/bin", ".bun/bin", ".deno/bin", ".ghcup", ".opam", ".tool-versions"),
    *(".local/lib", ".local/pipx/venvs", ".local/share/pipx/venvs", ".local/share/virtualenvs"),
    *(".local/share/uv/python", ".local/share/uv/tools", ".local/share/fnm", ".local/share/pnpm"),
    *(".local/share/mise/installs", ".local/share/mise/shims", ".virtualenvs", ".conda/envs"),
    *(".cache/pypoetry/virtualenvs", ".cache/ms-playwright", ".cache/node/corepack"),
)
WRITTEN_CACHES = (".cache/uv", ".cache/go-build", ".gradle/caches", ".gradle/wrapper")
"""Their tools do not start on a read-only one."""
_CACHES = (
    *WRITTEN_CACHES,
    *(".cargo/registry", ".cargo/git", ".cache/pre-commit", "go/pkg/mod", ".m2/repository"),
    ".nuget/packages",
)
LOCATIONS = (
    *("VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "NVM_DIR", "RUSTUP_HOME", "RBENV_ROOT", "ASDF_DIR"),
    *("ASDF_DATA_DIR", "VOLTA_HOME", "JAVA_HOME", "GOROOT", "DOTNET_ROOT", "GEM_HOME", "ANDROID_HOME"),
    *("UV_PYTHON_INSTALL_DIR", "PLAYWRIGHT_BROWSERS_PATH", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
)
"""Variables that name something which the shell needs to read."""
_BESIDE_BIN = ("lib", "lib64", "libexec", "include", "pyvenv.cfg", "conda-meta")
_OF_A_KIT = ("pkg/tool", "lib/jvm.cfg")
"""What marks the folder of Go or of a JDK, which need all that is in it."""
_SYSTEM_PROGRAMS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")


@dataclass(frozen=True, slots=True)
class Toolchain:
    programs: tuple[Path, ...]
    caches: tuple[Path, ...]
    hidden: tuple[Path, ...]
    links: Mapping[str, Path]
    """What the private home should point to, by name."""


def find_toolchain(home: Path, workspace: Path, environment: Mapping[str, str], *also: Path) -> Toolchain:
    """`also` are further folders that its programs read. Slow."""
    on_path = [Path(one) for one in environment.get("PATH", "").split(os.pathsep) if os.path.isabs(one)]
    # The toolchain on PATH may be in another home than HOME, as under sudo.
    homes = [home, *(one.parents[1] for one in on_path if one.match(".cargo/bin"))]
    homes += [above.parent for one in on_path for above in one.parents if above.name in _IN_HOME]
    links = {
        name: one / name
        for one in reversed(homes)
        for name in (*_IN_HOME, *_CACHES)
        if os.path.exists(one / name)
    }
    if cargo := environment.get("CARGO_HOME"):
        links |= {f".cargo/{name}": Path(cargo, name) for name in ("bin", "registry", "git")}
    caches = [links[name].resolve() for name in _CACHES if name in links and os.path.exists(links[name])]

    named = [Path(environment[name]) for name in LOCATIONS if os.path.isabs(environment.get(name, ""))]
    wanted = [*map(Path, _SYSTEM), *(path for name, path in links.items() if name not in _CACHES), *named]
    wanted += [Path("/etc/resolv.conf"), *(Path(sys.base_prefix, name) for name in ("bin", "lib")), PYTHON]
    for folder in on_path:
        wanted += _installation(folder, home)
        # A link in the project may be a stranger's.
        if str(folder) not in _SYSTEM_PROGRAMS and not folder.resolve().is_relative_to(workspace):
            wanted += _behind_links(folder, home)
    for venv in (workspace / ".venv", workspace / "venv"):
        if os.path.exists(venv / "pyvenv.cfg"):
            wanted += (
                _installation(venv.resolve() / "bin", home) if venv.is_symlink() else _base_python(venv, home)
            )

    closed = {home / name for name in CREDENTIALS}
    found = [
        path
        for one in filter(os.path.exists, [*wanted, *also, SUPERVISOR])
        for path in (one.resolve(), *([one] if one.is_absolute() and ".." not in one.parts else []))
        if not _too_wide(path, home) and closed.isdisjoint(ancestry(path))
    ]
    hidden = [path.resolve() for path in closed if os.path.exists(path)]
    hidden += _secrets_in(os.path.realpath("/etc"))
    return Toolchain(tuple(outermost(found)), tuple(caches), tuple(sorted(hidden)), links)


def _too_wide(path: Path, home: Path) -> bool:
    return path in ancestry(home) or str(path) in ("/tmp", "/var", "/run", "/var/tmp", "/proc", "/dev")


def _installation(folder: Path, home: Path) -> Iterator[Path]:
    """A folder of programs, and what they need beside it."""
    yield folder
    prefix = folder.parent
    if folder.name in ("bin", "shims", "condabin") and not _too_wide(prefix, home):
        yield from (prefix / name for name in _BESIDE_BIN)
        if prefix.name != ".local":
            yield prefix / "share"
        yield from _base_python(prefix, home)
        if any(os.path.exists(prefix / name) for name in _OF_A_KIT):
            yield prefix


def _behind_links(folder: Path, home: Path) -> Iterator[Path]:
    """The programs that links in this folder lead to, with their installations."""
    with contextlib.suppress(OSError):
        targets = {Path(os.path.realpath(one)) for one in os.scandir(folder) if one.is_symlink()}
        programs = {one for one in targets if os.path.isfile(one) and os.access(one, os.X_OK)}
        yield from programs
        for other in {one.parent for one in programs if one.parent.name == "bin"}:
            yield from _installation(other, home)


def _base_python(venv: Path, home: Path) -> Iterable[Path]:
    """A stranger's pyvenv.cfg may name any folder, so that must hold a Python."""
    with contextlib.suppress(OSError):
        config = venv / "pyvenv.cfg"
        found = config.is_file() and re.search(
            r"(?m)^home\s*=\s*(/.*?)/bin\s*$", config.read_text(errors="replace")
        )
        if found and any(Path(found[1]).glob("lib/p*/os.py")) and not _too_wide(Path(found[1]), home):
            return [Path(found[1], name) for name in ("bin", "lib", "include")]
    return []


def _secrets_in(folder: str) -> Iterator[Path]:
    """What not everyone may read in /etc, such as shadow and host keys, matters when flowrun runs as root."""
    with contextlib.suppress(OSError):
        for entry in [one for one in os.scandir(folder) if not one.is_symlink()]:
            with contextlib.suppress(OSError):
                if not entry.stat().st_mode & stat.S_IROTH and os.access(entry, os.R_OK):
                    yield Path(entry)
                elif entry.is_dir():
                    yield from _secrets_in(entry.path)
