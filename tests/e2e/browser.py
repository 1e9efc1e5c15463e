"""Opens memrep's HTML page in headless Chromium, for the tests and the benchmark."""
import contextlib
import os
import shutil

# Besides running without a screen, these keep the browser itself off the network.
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
         "--host-resolver-rules=MAP * ~NOTFOUND"]


class NoBrowser(Exception):
    pass


def find(*names):
    # A snap, as on Ubuntu, has a /tmp of its own and cannot see the page.
    for path in filter(None, map(shutil.which, names)):
        with open(path, "rb") as program:
            start = program.read(4096)
        if not path.startswith("/snap/") and not (start.startswith(b"#!") and b"/snap/" in start):
            return path
    raise NoBrowser(f"needs {names[0]} on PATH, and not as a snap")


@contextlib.contextmanager
def chromium():
    """Gives a Selenium driver, or raises NoBrowser."""
    try:
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service
    except ImportError:
        raise NoBrowser("needs Python's selenium") from None
    options = webdriver.ChromeOptions()
    options.binary_location = find("chromium", "chromium-browser", "google-chrome")
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(find("chromedriver")), options=options) as driver:
        yield driver


def open_page(driver, path, width=1400, height=1000, scheme="light"):
    driver.get("about:blank")
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                           dict(width=width, height=height, deviceScaleFactor=1, mobile=False))
    driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                           {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
    driver.get(path.resolve().as_uri())


def seconds_until_drawn(driver):
    """From the start of loading to the frame after the page's script, or to now if that is past."""
    return driver.execute_async_script(
        "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now() / 1000)))")
