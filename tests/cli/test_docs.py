import re
import shlex
from pathlib import Path

import pytest

import colorcat as package
from colorcat.cli.main import build_app

ROOT = Path(__file__).resolve().parents[2]
HELP_FLAGS = {"-h", "--help"}
COMMANDS = build_app().commands


def read_page(name):
    return (ROOT / name).read_text("utf-8")


def split_sections(text):
    return dict(re.findall(r"^## (.+)\n((?:(?!## ).*\n)*)", text, re.MULTILINE))


def get_flags(command):
    return {
        flag
        for parameter in command.params
        for flag in (*parameter.opts, *parameter.secondary_opts)
        if flag.startswith("-")
    }


def find_flags(text):
    return set(re.findall(r"(?<![\w-])--?[a-z0][\w-]*", text))


@pytest.mark.parametrize("name", COMMANDS)
def test_docs_mention_every_option(name):
    sections = split_sections(read_page("docs/commands.md"))
    shared_text = "".join(text for title, text in sections.items() if title not in COMMANDS)
    assert get_flags(COMMANDS[name]) <= find_flags(sections[name] + shared_text) | HELP_FLAGS


@pytest.mark.parametrize("name", COMMANDS)
def test_help_lists_example_and_options(run_cli, name):
    text = run_cli(name, "--help").stdout.decode()
    assert f"Example: colorcat {name}" in text
    assert get_flags(COMMANDS[name]) <= find_flags(text)


def test_documented_command_lines_use_existing_options():
    pages = [read_page("README.md"), *map(read_page, (ROOT / "docs").glob("*.md"))]
    texts = [block for text in pages for block in text.split("```")[1::2]]
    texts += [command.help for command in COMMANDS.values()]
    pattern = r"""^(?:\$ |Example: )?colorcat ([a-z]+) ((?:'.*?'|".*?"|[^|>\n\\])*)"""
    command_lines = re.findall(pattern, "\n".join(texts), re.MULTILINE)
    assert len(command_lines) > len(COMMANDS)
    for name, arguments in command_lines:
        used_flags = {
            argument
            for argument in shlex.split(arguments, comments=True)
            if re.match(r"-\S", argument)
        }
        assert used_flags <= get_flags(COMMANDS[name]), f"colorcat {name} {arguments}"


def test_docs_mention_every_public_name():
    method_names = [name for name in vars(package.Catalog) if not name.startswith("_")]
    documented_names = set(
        re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", read_page("docs/python.md"))))
    )
    assert {*package.__all__, *method_names} <= documented_names


def test_root_command_lists_commands_and_prints_version(run_cli):
    result = run_cli()
    assert result.status == 2
    assert set(COMMANDS) <= set(result.stderr.split())
    name, version = run_cli("--version").stdout.decode().split()
    assert name == "colorcat"
    assert f"## {version}" in read_page("CHANGELOG.md")
