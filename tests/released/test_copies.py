"""Workflows that `flowrun new` wrote for a user, who has kept them since."""

import shutil

import pytest

from tests.released.frozen import HERE, RELEASES, load

COPIES = [(release, name) for release in RELEASES for name in load(release, "copies")]


@pytest.fixture
def project(flow, release):
    shutil.copytree(HERE / release / "copies", flow.workspace / ".flowrun")
    return flow


@pytest.mark.slow(but=["0.1.0", "my-starter"])
@pytest.mark.parametrize(("release", "name"), COPIES)
def test_a_copy_passes_its_cases(project, release, name):
    out = project.cli("test", name)

    assert out.code == 0, out.stdout + out.stderr
    assert out.stdout.count("\n  ok ") == load(release, "copies")[name]["cases"]


@pytest.mark.parametrize(("release", "name"), COPIES)
def test_check_finds_no_error_in_a_copy(project, name):
    out = project.cli("check", name)

    assert out.code == 0, out.stdout + out.stderr
