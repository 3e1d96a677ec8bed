import pytest

from tests.background import live
from tests.tmux import tmux

__all__ = ["live", "tmux"]


@pytest.fixture(autouse=True)
def smart_terminal(monkeypatch, clean_environment):
    monkeypatch.setenv("TERM", "xterm-256color")
