import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from causalfair.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds the Adult, COMPAS, Berkeley and Lalonde files."""
    folder = os.environ.get("CAUSALFAIR_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the real data: set CAUSALFAIR_DATA to its folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def chromium():
    """The path of a browser."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("needs Chromium on the PATH")
    return path


@pytest.fixture(scope="module")
def browser(chromium):
    """A running browser. Playwright holds the thread's event loop, so it stops with the module."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@dataclass
class Run:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run `causalfair` with the given arguments, in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Run(stop.value.code, *capsys.readouterr())

    return run
