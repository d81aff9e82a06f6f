"""Tests that the signatures in docs/python.md match the Python API."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import colorcat

PAGE_TEXT = (Path(__file__).parents[1] / "docs" / "python.md").read_text("utf-8")
NAMESPACE_BY_HEADER = {
    "Function": colorcat,
    "Member": colorcat.Palette,
    "Method": colorcat.Catalog,
    "Method of `Images`": colorcat.Images,
}


def list_documented_functions():
    """Return the function and the parameter list of each signature in a table's first column."""
    test_cases = []
    for table in re.findall(r"(?:^\|.*\n)+", PAGE_TEXT, re.MULTILINE):
        header, *cells = re.findall(r"^\| (.+?) \|", table, re.MULTILINE)
        for name, parameter_list in re.findall(r"`(?:\w+\.)?(\w+)\((.*?)\)`", " ".join(cells)):
            namespace = NAMESPACE_BY_HEADER[header]
            case_id = f"{namespace.__name__}.{name}".removeprefix("colorcat.")
            test_cases.append(pytest.param(getattr(namespace, name), parameter_list, id=case_id))
    return test_cases


def test_page_has_signatures_of_each_namespace():
    names = {case.id for case in list_documented_functions()}

    assert {"extract_palette", "Catalog.similar", "Images.blend", "Palette.parse"} <= names


@pytest.mark.parametrize(("function", "parameter_list"), list_documented_functions())
def test_documented_signature_matches_function(function, parameter_list):
    documented_arguments = ast.parse(f"def _({parameter_list}): ...").body[0].args
    positional_names = [argument.arg for argument in documented_arguments.args]
    keyword_names = [argument.arg for argument in documented_arguments.kwonlyargs]
    default_nodes = dict(
        zip(positional_names[::-1], documented_arguments.defaults[::-1], strict=False)
    )
    default_nodes |= zip(keyword_names, documented_arguments.kw_defaults, strict=True)
    defaults = {name: ast.literal_eval(node) for name, node in default_nodes.items() if node}

    parameters = dict(inspect.signature(function).parameters)
    parameters.pop("self", None)
    actual_positional_names = [
        name
        for name, parameter in parameters.items()
        if parameter.kind == parameter.POSITIONAL_OR_KEYWORD
    ]

    assert actual_positional_names[: len(positional_names)] == positional_names
    assert set(keyword_names) <= set(parameters)
    assert {name: parameters[name].default for name in defaults} == defaults
