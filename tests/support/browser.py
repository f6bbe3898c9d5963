"""A real Chromium for tests, which can reach only files and this machine."""

import os
import shutil
from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver.common.by import By

from support import require
from support.servers import eventually

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--window-size=1400,1000",
)


@contextmanager
def chromium():
    """Yield a Selenium driver. Its `get_log("browser")` gives the console's messages."""
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    require(browser and driver, "chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in FLAGS:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root otherwise
    # Given the driver's path, Selenium does not go looking for one to download.
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


class PrefectPage:
    """Prefect's UI in a browser. Each page that is waited for leaves a screenshot."""

    def __init__(self, browser, ui, screenshots):
        self._browser, self._ui, self._screenshots = browser, ui, screenshots

    def visit(self, page, *texts):
        self._browser.get(f"{self._ui}/{page}")
        self.wait_for(*texts)

    def wait_for(self, *texts):
        def is_shown():
            shown = self._browser.find_element(By.TAG_NAME, "body").text
            return all(text in shown for text in texts)

        eventually(is_shown)
        number = len(list(self._screenshots.iterdir()))
        self._browser.save_screenshot(self._screenshots / f"{number}.png")
        requests = "return performance.getEntriesByType('resource').map(each => each.name)"
        requested = self._browser.execute_script(requests)
        assert [url for url in requested if not url.startswith(self._ui)] == []

    def click(self, label, within=""):
        kinds = "self::button or @role='menuitem' or @role='tab'"
        self.press(f"{within}//*[{kinds}][normalize-space()='{label}']")

    def press(self, xpath):
        eventually(lambda: self._browser.find_elements(By.XPATH, xpath))[0].click()
