"""Which paths one agent may see. Plain strings throughout, since a search applies it to every file."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from flowrun.core.disk import unbased
from flowrun.policy.anchored import AnchoredRule
from flowrun.policy.patterns import PathRule, Spot

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")

CREDENTIALS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".oci", ".password-store", ".pki"),
    *(".netrc", ".git-credentials", ".npmrc", ".yarnrc.yml", ".pypirc", ".pgpass", ".my.cnf", ".vault-token"),
    *(".anthropic", ".claude", ".claude/.credentials.json", ".claude.json", ".codex", ".gemini"),
    *(".config/anthropic", ".config/gh", ".config/glab-cli", ".config/hub", ".config/gcloud", ".config/op"),
    *(".config/git/credentials", ".config/github-copilot", ".config/containers/auth.json", ".config/rclone"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml"),
    *(".gradle/gradle.properties", ".terraform.d/credentials.tfrc.json", ".terraformrc", ".s3cfg", ".boto"),
    *(".cache/huggingface/token", ".cache/huggingface/stored_tokens", ".huggingface"),
    *(".local/share/keyrings", ".local/share/uv/credentials", "Library/Keychains", "Library/Cookies"),
    *(".mozilla", ".config/google-chrome", ".config/chromium"),
    *(".bash_history", ".zsh_history", ".python_history", ".psql_history"),
)
"""Files and folders in the home folder."""


def named_like_secret(path: str) -> bool:
    """A quick test: whether any name in an absolute path is `.env*`."""
    return "/.env" in path.lower()


def within(path: str, folder: str) -> bool:
    return path.startswith(folder) and (len(path) == len(folder) or folder == "/" or path[len(folder)] == "/")


def nearest(path: str, folders: Iterable[str]) -> str | None:
    return max((folder for folder in folders if within(path, folder)), key=len, default=None)


@dataclass(frozen=True)
class Visibility:
    projects: tuple[str, ...]
    """The working folder and the workspace."""
    worktrees: str
    scratch: tuple[str, ...]
    """The engine's folders for this agent, which no list of allowed paths needs to name."""
    roots: tuple[str, ...]
    """Every folder that is open, those above among them."""
    closed: dict[str, str]
    """Folders and files, in lower case, with why. A root at or below one is open all the same.
    What is closed in the workspace is closed in its worktrees."""
    denied: tuple[PathRule | AnchoredRule, ...]
    allowed: tuple[tuple[PathRule, ...], ...]
    """A file must match one rule of each."""
    checkout: str = ""
    """The folder that each worktree is a copy of."""
    bases: tuple[Path, ...] = ()
    """As in Places."""

    @property
    def has_rules(self) -> bool:
        return bool(self.denied or self.allowed)

    def reaches(self, path: str) -> bool:
        return nearest(path, (*self.roots, *SYSTEM)) is not None

    def why_hidden(self, path: str, *, is_folder: bool = False) -> str | None:
        root = nearest(path, self.roots)
        if cause := self._why_closed(path, root or ""):
            return cause
        is_copy = within(path, self.worktrees)
        if not (self.has_rules or is_copy):
            return None
        spot, workspace = self.spot(path, is_folder=is_folder), self.projects[-1]
        for relative in (spot.relative, *spot.others) if is_copy else ():
            if cause := self._why_closed(f"{workspace}/{relative}", workspace):
                return cause
        for rule in self.denied:
            if rule.matches(spot):
                return f"the rule {rule.text} hides it"
        if is_folder or root is None or root in self.scratch:
            return None
        for rules in self.allowed:
            if not any(rule.matches(spot) for rule in rules):
                return f"this agent may read only {', '.join(rule.text for rule in rules)}"
        return None

    def may_hide(self, path: str) -> bool:
        """A quick test for a path whose folder is visible."""
        if path.rpartition("/")[2].lower() in self._closed_names:
            return True
        return self.has_rules and self._clues.search(self._original(path).casefold()) is not None

    @cached_property
    def _clues(self) -> re.Pattern[str]:
        """Settings may have scores of rules, and one search for all spares most paths a test by each."""
        clues = {""} if self.allowed else set()
        for rule in self.denied:
            clues |= rule.clues if isinstance(rule, AnchoredRule) else {""}
        return re.compile("|".join(map(re.escape, sorted(clues))))

    @cached_property
    def _closed_names(self) -> set[str]:
        return {path.rpartition("/")[2] for path in self.closed}

    def _why_closed(self, path: str, root: str) -> str | None:
        above = path.lower()
        while len(above) > len(root):
            if cause := self.closed.get(above):
                return cause
            above = above.rpartition("/")[0]
        return None

    def spot(self, path: str, *, is_folder: bool = False) -> Spot:
        slash = "/" if is_folder else ""
        base = nearest(path, (*self.projects, self.worktrees, *self.scratch)) or nearest(path, self.roots)
        inside = path[len(base) :].lstrip("/") if base else ""
        original = "" if base in self.scratch else self._original(path) + slash
        if self.bases:
            path, original = unbased(path, self.bases), unbased(original, self.bases)
        if base != self.worktrees:
            return Spot(path + slash, inside and inside + slash, base in self.projects, original)
        # A worktree holds a whole repository, and the workspace may be a folder of that.
        names, workspace = inside.split("/")[1:], self.projects[-1].split("/")
        depths = [depth for depth in range(1, len(names)) if names[:depth] == workspace[-depth:]]
        others = tuple("/".join(names[depth:]) + slash for depth in depths)
        return Spot(path + slash, "/".join(names) + slash * bool(names), True, original, others)

    def _original(self, path: str) -> str:
        if not within(path, self.worktrees):
            return path
        return "/".join([self.checkout.rstrip("/"), *path[len(self.worktrees) :].split("/")[2:]])
