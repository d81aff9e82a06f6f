"""Capture docs/images/terminal.png from the images in data/. Requires Chromium."""

import io
import os
import pty
import shutil
import subprocess
import sys
import tempfile
import termios
from contextlib import suppress
from pathlib import Path

from playwright.sync_api import sync_playwright
from rich.console import Console
from rich.terminal_theme import SVG_EXPORT_THEME
from rich.text import Text

from tests.support.browser import CHROMIUM, CHROMIUM_FLAGS

PROJECT_DIRECTORY = Path(__file__).resolve().parent.parent
COMMAND_LINES = ["index photos", "similar photos/coffee.jpg -n 4", "cluster -n 1"]
COLUMN_COUNT = 100
PAGE_FORMAT = """<pre style="display: inline-block; margin: 0; padding: 16px; color: {foreground};
    background: {background}; font: 14px/1.25 'DejaVu Sans Mono', monospace">{code}</pre>"""


def run_in_terminal(command_line, directory):
    """Run `command_line` in `directory`, and return its output on a true-color terminal."""
    primary, secondary = pty.openpty()
    termios.tcsetwinsize(secondary, (40, COLUMN_COUNT))
    variables = {"COLORCAT_DB": "catalog.db", "COLORTERM": "truecolor", "TERM": "xterm-256color"}
    with subprocess.Popen(
        [sys.executable, "-m", "colorcat", *command_line.split()],
        cwd=directory,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        stdout=secondary,
        stderr=subprocess.DEVNULL,
    ):
        os.close(secondary)
        output = b""
        with suppress(OSError):  # Linux reports the end of a terminal's output as EIO.
            while chunk := os.read(primary, 65536):
                output += chunk
    os.close(primary)
    return output.decode().replace("\r\n", "\n").replace(directory, "~").rstrip()


def main():
    console = Console(record=True, width=COLUMN_COUNT, file=io.StringIO())
    with tempfile.TemporaryDirectory() as directory:
        ignore = shutil.ignore_patterns("*.md")
        shutil.copytree(PROJECT_DIRECTORY / "data", Path(directory, "photos"), ignore=ignore)
        for command_line in COMMAND_LINES:
            console.print(Text(f"$ colorcat {command_line}", "bold white"))
            console.print(Text.from_ansi(run_in_terminal(command_line, directory)), end="\n\n")
    html = console.export_html(theme=SVG_EXPORT_THEME, code_format=PAGE_FORMAT, inline_styles=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)
        page = browser.new_page(device_scale_factor=1.5)
        page.set_content(html.replace("\n\n</pre>", "</pre>"))
        page.locator("pre").screenshot(path=PROJECT_DIRECTORY / "docs/images/terminal.png")


if __name__ == "__main__":
    main()
