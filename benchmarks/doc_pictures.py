"""Makes the pictures in docs/images from the demo's scenes. Needs Chromium.

Usage: python benchmarks/doc_pictures.py
"""

import re
import shutil
import subprocess
from pathlib import Path

from playwright.sync_api import sync_playwright

from harness import CLIPCUT, SCRATCH, process

IMAGES = Path(__file__).resolve().parent.parent / "docs" / "images"

process(*CLIPCUT, "demo", cwd=SCRATCH)
for method in ("auto", "paper"):
    options = ("--collection", "demo", "--method", method, "--plot", IMAGES / f"{method}.png")
    process(*CLIPCUT, "search", "rain", *options, cwd=SCRATCH)

command = [*CLIPCUT, "review", "fog", "--collection", "demo", "--no-browser"]
with subprocess.Popen(command, cwd=SCRATCH, stderr=subprocess.PIPE, text=True) as review, sync_playwright() as driver:
    try:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1400, "height": 730})
        page.goto(next(found[0] for line in review.stderr if (found := re.search(r"http://\S+", line))))
        page.wait_for_selector("figure")
        page.wait_for_load_state("networkidle")
        page.wait_for_function("() => [...document.images].slice(0, 12).every((image) => image.complete)")
        page.screenshot(path=IMAGES / "review.png")
    finally:
        review.terminate()
