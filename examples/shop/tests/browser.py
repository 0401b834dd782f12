"""The page lists the products in headless Chromium."""

import os
import re
import subprocess
import tempfile

OPTIONS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--virtual-time-budget=10000",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]

with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
    command = ["chromium", *OPTIONS, f"--user-data-dir={profile}", "--dump-dom", os.environ["WEB_URL"]]
    browser = subprocess.run(command, capture_output=True, text=True, timeout=90)

assert "<li>Teapot: $24.00</li>" in browser.stdout, browser.stdout + browser.stderr
for part, source in re.findall(r'<dd id="(\w+)">(.*?)</dd>', browser.stdout):
    print(f"{part}: {source}")
