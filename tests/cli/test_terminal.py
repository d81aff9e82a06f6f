import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from colorcat.cli.terminal import TerminalRenderer
from colorcat.palette import Palette
from tests.support.library import write_test_image

ANSI_STYLE_PATTERN = re.compile(r"\x1b\[[\d;]*m")
COLORED_COMMANDS = [
    "palette RED",
    "compare RED RED",
    "similar RED",
    "search red",
    "cluster --by color",
    "list",
    "list --duplicates",
    "stats",
]


@pytest.fixture
def run_on_terminal(run_cli, red_image_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("TERM_PROGRAM", raising=False)

    def run_command(command_line, *arguments):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        result = run_cli(
            *(
                red_image_path if argument == "RED" else argument
                for argument in command_line.split()
            ),
            *arguments,
        )
        return result.stdout.decode() + result.stderr

    return run_command


@pytest.mark.parametrize("command_line", COLORED_COMMANDS)
def test_terminal_uses_true_color_unless_no_color_is_set(
    run_on_terminal, monkeypatch, command_line
):
    assert "\x1b[38;2;" in run_on_terminal(command_line)
    monkeypatch.setenv("NO_COLOR", "1")
    uncolored_output = run_on_terminal(command_line)
    assert "\x1b" not in uncolored_output
    assert re.search("#[0-9a-f]{6}", uncolored_output)


def test_similar_shows_header_query_and_qualities(run_on_terminal):
    lines = ANSI_STYLE_PATTERN.sub("", run_on_terminal("similar RED -n 100")).splitlines()

    assert re.fullmatch(r"Similar to 0\.png  \d+ close, .*\d+ filler", lines[0])
    assert re.fullmatch(" +query  [▇#]+", lines[1])
    assert (lines[3].split()[1], lines[-3].split()[1]) == ("close", "filler")
    assert "--html" in lines[-1]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a pseudoterminal")
@pytest.mark.parametrize(
    ("response", "graphics_prefix"),
    [
        (b"\x1b[?62;4c", b"\x1bP"),
        (b"\x1b_Gi=1;OK\x1b\\\x1b[?62c", b"\x1b_Ga=p"),
        (b"\x1b[?62c", None),
    ],
    ids=["sixel", "kitty", "text"],
)
def test_similar_draws_thumbnails_if_terminal_has_graphics(library, response, graphics_prefix):
    output = run_in_pseudoterminal(["similar", "red", "-n", "2", "--db", library.db], response)

    prefixes = [prefix for prefix in (b"\x1bP", b"\x1b_Ga=p") if prefix in output]
    assert prefixes == ([graphics_prefix] if graphics_prefix else [])
    assert b"--html" in output


def run_in_pseudoterminal(arguments, response):
    """Run colorcat with `arguments` in a pseudoterminal and return the output bytes.

    The terminal replies to each device attributes query with `response`.
    """
    import termios

    controller_fd, terminal_fd = os.openpty()
    termios.tcsetwinsize(terminal_fd, (24, 80))
    script = (
        "import os, runpy; os.login_tty(os.dup(0));"
        "runpy.run_module('colorcat', run_name='__main__')"
    )
    environment = os.environ | {"TERM": "xterm", "TERM_PROGRAM": "", "TMUX": "", "NO_COLOR": ""}
    output = b""
    with subprocess.Popen(
        [sys.executable, "-c", script, *arguments], stdin=terminal_fd, env=environment
    ):
        os.close(terminal_fd)
        with suppress(OSError):  # Reading fails when the process has exited.
            while chunk := os.read(controller_fd, 65536):
                output += chunk
                if output.endswith(b"\x1b[c"):
                    os.write(controller_fd, response)
    os.close(controller_fd)
    return output


def test_narrow_terminal_does_not_wrap_paths(run_on_terminal, monkeypatch, library):
    monkeypatch.setenv("COLUMNS", "20")
    assert library.path("red/2.png") + "\n" in ANSI_STYLE_PATTERN.sub(
        "", run_on_terminal("similar RED")
    )


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse this name")
def test_terminal_output_escapes_control_characters(run_on_terminal):
    name = "[bold]:smile:\x1b]0;title\x07\x9b\udcff\n"
    for label in name, "other":
        for shade in 1, 2:
            write_test_image(
                Path("in", label, f"{name}{shade}.png"), (len(label) * 9, shade * 9, 9)
            )
    Path("in", f"{name}.jpg").touch()
    command_lines = ["index in", "list", "cluster", "stats"]

    outputs = [run_on_terminal(command_line, "--db", "my.db") for command_line in command_lines]
    outputs += [
        run_on_terminal(f"classify {argument} --examples in") for argument in ("in", "--evaluate")
    ]

    for text in (ANSI_STYLE_PATTERN.sub("", text) for text in outputs):
        assert "[bold]:smile:\\x1b]0;title\\x07\\x9b\\xff\\n" in text
        assert not re.search("[\x1b\x07\x9b]", text)


def test_palette_rejects_binary_format_on_terminal(run_on_terminal):
    assert "add -o palette.png" in run_on_terminal("palette RED --format png")


def test_index_shows_rate_and_remaining_time(run_cli, red_image_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    result = run_cli("index", red_image_path, "--db", "my.db", "--json")
    assert re.search(r"1/1 .*files/s .*left", ANSI_STYLE_PATTERN.sub("", result.stderr))
    assert result.json["added"] == 1


@pytest.mark.parametrize("color_count", [1, 3, 24, 256])
def test_format_palette_fills_width_and_shows_minor_colors(monkeypatch, color_count):
    monkeypatch.setenv("TERM", "xterm")
    weights = [1000] + [1] * (color_count - 1)
    palette_bar = TerminalRenderer().format_palette(
        Palette.from_colors([(n, 0, 0) for n in range(color_count)], weights), 24
    )
    assert len(palette_bar) == 24
    assert len({str(span.style) for span in palette_bar.spans if span.style}) == min(
        color_count, 24
    )
