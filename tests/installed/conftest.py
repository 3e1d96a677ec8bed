"""These tests run real coding agents, and so are collected only under bin/test-installed-agents."""

import os

collect_ignore_glob = [] if "INSTALLED_AGENTS" in os.environ else ["test_*.py"]
