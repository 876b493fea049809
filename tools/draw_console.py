"""Identify a target in the console of a running `make yamcs`, and draw docs/yamcs.png.

It needs `pip install playwright`, and Chromium on the PATH. Its argument is the console's address.
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

CONSOLE, CONTEXT = sys.argv[1], "?c=orelight__realtime"
ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"), args=[ONLY_LOOPBACK]
    )
    window = browser.new_context(viewport={"width": 1500, "height": 600})
    form, chart = window.new_page(), window.new_page()
    entropy = "telemetry/parameters/Orelight/ShotReport/entropy/-/chart"
    chart.goto(f"{CONSOLE}/{entropy}{CONTEXT}&range=PT1M")
    for command in ("Arm", "Identify"):
        form.goto(f"{CONSOLE}/commanding/send/Orelight/{command}{CONTEXT}")
        if command == "Identify":
            form.locator("form input[type=text], form textarea").first.fill("rock-1")
        form.get_by_role("button", name="Send").last.click()
        form.get_by_text("Unprocessed binary").wait_for()
    chart.wait_for_timeout(15_000)
    chart.screenshot(path=Path(__file__).parents[1] / "docs" / "yamcs.png")
