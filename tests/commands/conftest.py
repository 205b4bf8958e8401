import shutil

import pytest

from tests.pools.conftest import pool_doubles, pooled  # noqa: F401
from tests.support import require, require_module


@pytest.fixture(scope="session")
def browser():
    webdriver = require_module("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = require("chromium")
    for flag in (
        "--headless",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--window-size=1600,1000",
    ):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(require("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def builder(bare, built):
    """With no GPU, and a build folder that has the probe already, as `build --strict` makes it."""
    shutil.copytree(built / "probe", bare.folder / "cache/probe")
    bare.environment["LEAKCOV_BUILD_DIR"] = str(bare.folder / "cache")
    return bare
