"""Runs the googletest suite as pytest items, and ends with one count of everything."""

import os
import subprocess

import pytest
from e2e.program import BUILD

UNIT_TESTS = BUILD / "unit-tests"


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "cluster_failure(*numbers): guards against these of tests/README.md's list"
    )


def pytest_generate_tests(metafunc):
    if "googletest" not in metafunc.fixturenames:
        return
    names = []
    for line in subprocess.check_output([UNIT_TESTS, "--gtest_list_tests"], text=True).splitlines():
        word = line.split("#")[0].strip()
        if word.endswith("."):
            suite = word
        elif line.startswith("  "):
            names.append(suite + word)
    metafunc.parametrize("googletest", names)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def require():
    """Skips a test that lacks something, except in CI, where that is a failure."""

    def check(condition, reason):
        if not condition:
            (pytest.fail if os.environ.get("PQRSA_REQUIRE_ALL") else pytest.skip)(reason)

    return check


def pytest_unconfigure(config):
    if hasattr(config, "workerinput"):
        return
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors, skipped = (
        len(stats.get(key, [])) for key in ("passed", "failed", "error", "skipped")
    )
    for report in stats.get("skipped", []):
        print(f"skipped {report.nodeid}: {report.longrepr[2].removeprefix('Skipped: ')}")
    for report in stats.get("failed", []) + stats.get("error", []):
        print(f"failed {report.nodeid}")
    print(f"{passed} passed, {failed + errors} failed")
