import sys
from pathlib import Path

import pytest

from tests.action.project import BASE, reviewers
from tests.action.runner import Runner
from tests.doubles.github_api import GitHubApi
from tests.harness import require


@pytest.fixture
def github(flow):
    flow.repo(BASE)
    flow.git("branch", "topic")
    origin = flow.home / "origin.git"
    flow.git("clone", "-q", "--bare", ".", str(origin))
    with GitHubApi(origin) as api:
        yield api


@pytest.fixture
def runner(flow, github, any_back_end):
    require(sys.platform == "linux" and Path("/usr/bin/python3").exists(), "needs Linux's own Python")
    flow.api.reply = reviewers()
    return Runner(flow, github)
