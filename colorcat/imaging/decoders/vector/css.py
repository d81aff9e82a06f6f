"""Resolution of CSS variables and CSS Color 4 functions, which resvg would render as black."""

import re

from lxml import etree
lazy from coloraide import Color

_COLOR_ATTRIBUTES = "style", "fill", "stroke", "color", "stop-color", "flood-color"
_MEDIA_RULE_PATTERN = re.compile(r"@media[^{]*\{(?:[^{}]*\{[^{}]*\})*[^{}]*\}")
_DEFINITION_PATTERN = re.compile(r"(--[\w-]+)\s*:\s*([^;{}]+)")
_VARIABLE_PATTERN = re.compile(r"var\(\s*(--[\w-]+)\s*(?:,((?:[^()]|\([^()]*\))*))?\)")
_COLOR_FUNCTION_PATTERN = re.compile(r"\b(?:color|hwb|(?:ok)?l(?:ab|ch))\([^()]*\)")
_MAX_VARIABLE_DEPTH = 4  # bounds the substitution of cyclic definitions


def resolve_css(svg_element: etree._Element) -> None:
    """Replace CSS variables with their values and color functions with sRGB in `svg_element`."""
    style_sheets = list(svg_element.iter("{*}style"))
    css = "".join(style_sheet.text or "" for style_sheet in style_sheets)
    # resvg ignores @media rules, such as those of a dark theme.
    variables = dict(_DEFINITION_PATTERN.findall(_MEDIA_RULE_PATTERN.sub("", css)))
    for style_sheet in style_sheets:
        style_sheet.text = _resolve_css_text(style_sheet.text or "", variables)
    _resolve_attributes(svg_element, variables)


def _resolve_attributes(element: etree._Element, variables: dict[str, str]) -> None:
    if definitions := _DEFINITION_PATTERN.findall(element.get("style", "")):
        variables = variables | dict(definitions)
    for attribute_name in _COLOR_ATTRIBUTES:
        if "(" in (css := element.get(attribute_name, "")):
            element.set(attribute_name, _resolve_css_text(css, variables))
    for child in element.iterchildren(etree.Element):
        _resolve_attributes(child, variables)


def _resolve_css_text(css: str, variables: dict[str, str]) -> str:
    for _ in range(_MAX_VARIABLE_DEPTH):
        css = _VARIABLE_PATTERN.sub(lambda match: variables.get(match[1], match[2] or ""), css)
    return _COLOR_FUNCTION_PATTERN.sub(_convert_to_hex, css)


def _convert_to_hex(function_match: re.Match[str]) -> str:
    if color_match := Color.match(function_match[0], fullmatch=True):
        return color_match.color.convert("srgb").to_string(hex=True, fit="clip")
    return function_match[0]
