from pathlib import Path

import pytest

USAGE_ERRORS = [
    ("palette RED -k 0", "-k"),
    ("index . -k 257", "expected an integer from 1 to 256, got '257'"),
    ("list -n x", "expected an integer >= 1, got 'x'"),
    ("list -n", "See colorcat list --help"),
    ("similar RED --max-distance nan", "expected a number >= 0, got 'nan'"),
    ("index typo --db new.db", "typo"),
    ("index . -j 100000 --db new.db", "jobs"),
    ("cluster -k 0", "-k"),
    ("preview RED -k 0", "k must be"),
    ("preview RED -k 2,x", "2,3,5,16"),
    ("similar", "IMAGE"),
    ("simlar RED", "Did you mean 'similar'"),
    ("search gren", "green"),
    ("search", "color"),
    ("list --color mauve", "red, orange"),
    ("list --jsn", "--json"),
    ("list --json --csv", "choose one"),
    ("list --link=", "empty"),
    ("list --duplicates --sort rainbow", "--sort"),
    ("palette RED --json --format css", "choose one"),
    ("palette RED -o colors.txt", "--format"),
    ("classify RED", "--palette"),
    ("classify RED --examples . --evaluate", "no images"),
    ("stats --html chart.html", "--by"),
    ("classify --examples . --evaluate --csv", "--json"),
]
FAILURES = [
    ("palette typo.jpg", "no such file"),
    ("palette .", "no image in this directory"),
    ("preview typo.jpg", "no such file"),
    ("similar typo.jpg", "no such file"),
    ("compare RED typo.jpg", "no such file"),
    ("classify RED --examples typo", "no such directory"),
    ("list --in typo", "no such directory"),
    ("list --db RED", "not a colorcat catalog"),
    ("list --html typo/sheet.html", "no directory"),
    *(
        (f"{command} --db new.db", "run colorcat index")
        for command in ("similar RED", "search red", "cluster", "list", "stats", "prune", "index")
    ),
]


@pytest.mark.parametrize(
    ("command_line", "hint", "status"),
    [(*case, 2) for case in USAGE_ERRORS] + [(*case, 1) for case in FAILURES],
)
def test_error_prints_one_line_and_writes_no_file(
    run_cli, red_image_path, command_line, hint, status
):
    result = run_cli(
        *(red_image_path if argument == "RED" else argument for argument in command_line.split())
    )

    (message,) = result.stderr.splitlines()
    assert hint in message
    assert (result.status, result.stdout) == (status, b"")
    assert not any(Path().iterdir())


def test_unreadable_file_fails_command_after_other_files(run_cli, red_image_path):
    result = run_cli("palette", "\x1b[2Jnew\nline.jpg", red_image_path, "-k", 1)
    assert (result.status, result.stdout.count(b"\n")) == (1, 1)
    assert "\\x1b[2Jnew\\nline.jpg: no such file" in result.stderr


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (KeyboardInterrupt(), 130, "What was done is kept"),
        (BrokenPipeError(32, "Broken pipe"), 1, "broken pipe"),
        (MemoryError(), 1, "out of memory"),
        (PermissionError(13, "Permission denied", "/a"), 1, "/a: permission denied"),
    ],
)
def test_system_error_prints_one_line(run_cli, monkeypatch, error, status, message):
    def raise_error(*_, **__):
        raise error

    monkeypatch.setattr("colorcat.Catalog.index", raise_error)
    result = run_cli("index")
    assert (result.status, result.stderr.count("\n")) == (status, 1)
    assert message in result.stderr
