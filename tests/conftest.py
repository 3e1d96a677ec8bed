import os

import pytest

from tests.doubles.messages_api import MessagesApi
from tests.harness import Flow

# Nothing of the machine's own accounts, endpoints or settings may reach a test.
INHERITED = ("ANTHROPIC_", "OPENAI_", "AWS_", "GOOGLE_", "CLOUD_ML_", "AZURE_", "FLOWRUN_", "XDG_", "GIT_")
DISPLAY = ("NO_COLOR", "FORCE_COLOR", "GITHUB_ACTIONS", "COLUMNS")


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in list(os.environ):
        if name.startswith(INHERITED) or name in DISPLAY or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def flow(tmp_path, monkeypatch, clean_environment):
    with MessagesApi() as api:
        flow = Flow(tmp_path.resolve(), api)
        monkeypatch.setenv("HOME", str(flow.home))
        monkeypatch.setenv("FLOWRUN_HOME", str(flow.state))
        monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key-for-tests")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", api.url)
        monkeypatch.chdir(flow.workspace)
        yield flow
