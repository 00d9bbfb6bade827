import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    tab = browser.new_page(viewport={"width": 1920, "height": 1080})
    tab.set_default_timeout(60_000)  # MLflow's page loads slowly while the other tests train.
    yield tab
    tab.close()
