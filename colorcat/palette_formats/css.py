"""Style sheets in CSS, SCSS and Less."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from colorcat._utils.filenames import generate_unique_names
from colorcat.color.conversions import rgb_to_hex
from colorcat.color.css import (
    FUNCTION_NAME,
    NUMBER,
    Rgb,
    get_keyword_hex,
    is_transparent,
    parse_function,
)
from colorcat.color.parser import parse_color
from colorcat.errors import InvalidValueError
from colorcat.palette_formats.entries import (
    COLOR_FUNCTION,
    ColorEntry,
    TitledPalettes,
    apply_comment_weights,
    is_color_key,
    is_dimension_key,
    name_entries_by_path,
    prefix_errors,
    split_key,
)

_logger = logging.getLogger(__name__)

# Quoted strings are masked too, except for the keys of an SCSS map.
_NON_CODE_PATTERN = re.compile(
    r"""/\*.*?(?:\*/|\Z) | url\([^()]*\) | (?<!:)//[^\n]* | [#@]\{[^{}]*\}
    | (?P<key>["'][^"'\n;{}(),]*["'](?=\s*:)) | "[^"\n]*" | '[^'\n]*'""",
    re.DOTALL | re.VERBOSE,
)
# A line that starts another variable also ends a statement, unless it is a keyword argument.
_STATEMENT_PATTERN = re.compile(
    r"((?:[^;{}\n]|(?<=[,(])\n|\n(?![ \t]*(?:--|\$)[\w-]+[ \t]*:))*+)([;{}\n]|\Z)"
)
_DECLARATION_PATTERN = re.compile(r"\s*([\w$@-]+)\s*:(.*)", re.DOTALL)
_TRAILING_COMMENT_PATTERN = re.compile(r"[ \t]*/\*([^*\n]*)\*/")
_VARIABLE_PREFIXES = ("--", "$", "@")
_COLOR_PROPERTY_PATTERN = re.compile(r"color|background|border|outline|fill|stroke")

# Functions of CSS, Sass and Less that derive a color. A filter such as `invert(1)` takes a number.
_DERIVING_FUNCTION = (
    r"(?:[\w.-]*colou?r[.-][\w-]+|[\w.-]+-colou?r|darken|lighten|(?:de)?saturate|adjust-hue|spin|mix"
    r"|tint|shade|invert|complement|gr[ae]yscale|fade-?(?:in|out)?|opacify|transparentize)"
    r"(?!\(\s*[\d.])"
)
_ARGUMENTS = r"\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\)){0,200}\)"
_COLOR_TOKEN_PATTERN = re.compile(
    rf"#\w+|(?<![\w.-])(?:{COLOR_FUNCTION}|{_DERIVING_FUNCTION}){_ARGUMENTS}"
    r"|(?<![\w$@.-])[a-z]+(?![\w(-])"
)
_COMPUTED_ALPHA_PATTERN = re.compile(r"\s*/\s*(?:var\(.*\)|<[\w-]+>)\s*(?=\)\Z)")
_COMPUTED_COLOR_PATTERN = re.compile(
    rf"{_DERIVING_FUNCTION}\(|[\w-]+\((?:.*[($@#]|\s*from\b|\s*[a-z]+\s*,)"
)
_VARIABLE_USAGE_PATTERN = re.compile(rf"\b({FUNCTION_NAME})\(\s*var\(\s*--([\w-]+)")
_MAP_TOKEN_PATTERN = re.compile(r"[(),]|[^(),]+")
# Variables that hold only a function's arguments, as in Bootstrap, shadcn/ui and daisyUI.
_BARE_COMPONENTS_PATTERN = re.compile(
    rf"{NUMBER}(?:%|deg)?(?:[\s,]+{NUMBER}(?:%|deg)?){{2}}(?:\s*/.*)?"
)
_COMPONENT_PATTERN_BY_FUNCTION = {
    "rgb": re.compile(r"(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\b[\s,]*){3}"),
    "hsl": re.compile(r"-?[\d.]+(?:deg)?[\s,]+[\d.]+%[\s,]+[\d.]+%"),
    "oklch": re.compile(r"(?:[\d.]+%|0?\.\d+)\s+(?:0|0?\.[0-4]\d*)\s+[\d.]+(?:deg)?"),
}


@dataclass(frozen=True)
class _Declaration:
    name: str
    value: str
    is_variable: bool
    block_id: int
    line_number: int
    comment: str


def is_css(text: str) -> bool:
    """Return True if `text` has a rule block or a variable declaration."""
    pattern = r"\{|^[ \t]*(?:--|\$|@)[\w-]+ *:(?:.*;|[ \t]*\()"
    return re.search(pattern, text, re.MULTILINE) is not None


def read_css(text: str) -> list[ColorEntry]:
    """Return the color variables in `text`, or the colors in its rules if there are none.

    Transparent colors are omitted. Computed colors are omitted too, and their count is logged.

    Raises:
        InvalidValueError: A hex value or a color function is invalid.
    """
    declarations = list(_parse_declarations(text))
    functions_by_variable = {
        name: function for function, name in _VARIABLE_USAGE_PATTERN.findall(text)
    }
    entries, comments, computed_tokens = [], [], list[str]()
    for variable in _resolve_overrides(declarations):
        with prefix_errors(f"line {variable.line_number}"):
            for key_path, value in _flatten_value(variable.name, variable.value):
                token = _find_variable_token(value, key_path[-1], functions_by_variable)
                if token and (rgb := _parse_color_token(token, computed_tokens)):
                    entries.append((key_path, ColorEntry(rgb)))
                    comments.append(variable.comment)
    colors = apply_comment_weights(name_entries_by_path(entries), comments) or [
        entry
        for declaration in declarations
        for entry in _read_property(declaration, computed_tokens)
    ]
    if computed_tokens:
        _logger.warning(
            "Skipped computed colors in the style sheet, such as %r: %d",
            computed_tokens[0][:60],
            len(computed_tokens),
        )
    return colors


def write_css(palettes: TitledPalettes) -> bytes:
    """Return a `:root` rule with one custom property for each color of `palettes`."""
    blocks = [
        "".join(
            f"  --{prefix}-{number}: {rgb_to_hex(color.rgb)}; "
            f"/* {color.name}, {color.weight:.1%} */\n"
            for number, color in enumerate(colors, start=1)
        )
        for prefix, (_, colors) in zip(_generate_prefixes(palettes), palettes, strict=True)
    ]
    return (":root {\n" + "\n".join(blocks) + "}\n").encode()


def _generate_prefixes(palettes: TitledPalettes) -> Iterator[str]:
    """Yield a distinct CSS identifier from the title of each of `palettes`."""
    used_prefixes: set[str] = set()
    for title, _ in palettes:
        stem = "-".join(re.findall(r"\w+", title.lower())) or "palette"
        prefix = next(name for name in generate_unique_names(stem) if name not in used_prefixes)
        used_prefixes.add(prefix)
        yield prefix


def _mask_non_code(match: re.Match[str]) -> str:
    """Return replacement text of the same length as `match`, so that offsets stay valid."""
    return match["key"] or re.sub(r"[^\n]", "$" if match[0][0] in "#@" else " ", match[0])


def _parse_declarations(text: str) -> Iterator[_Declaration]:
    block_stack = [(0, False)]  # the open blocks: each one's ID, and whether it is a Less map
    line_number = 1
    for statement in _STATEMENT_PATTERN.finditer(_NON_CODE_PATTERN.sub(_mask_non_code, text)):
        body, terminator = statement.groups()
        match = _DECLARATION_PATTERN.fullmatch(body)
        is_variable = match is not None and match[1].startswith(_VARIABLE_PREFIXES)
        if terminator == "{":
            block_stack.append((statement.end(), is_variable))
        elif match:
            block_id, is_in_map = block_stack[-1]
            comment_match = _TRAILING_COMMENT_PATTERN.match(text, statement.end())
            yield _Declaration(
                name=match[1].lstrip("-$@"),
                value=match[2].strip(),
                is_variable=is_variable or is_in_map,
                block_id=block_id,
                line_number=line_number + body.count("\n", 0, match.start(1)),
                comment=comment_match[1] if comment_match else "",
            )
        if terminator == "}" and len(block_stack) > 1:
            block_stack.pop()
        line_number += statement[0].count("\n")


def _resolve_overrides(declarations: list[_Declaration]) -> list[_Declaration]:
    """Return the last literal value in `declarations` of each variable in each block.

    Exports repeat each variable in several notations, whose rounding differs. A variable in
    another block, such as a dark theme, is another color.
    """
    variables: dict[tuple[int, str], _Declaration] = {}
    for declaration in declarations:
        key = declaration.block_id, declaration.name
        is_override = not re.search(r"!default|[$@]|var\(", declaration.value)
        if declaration.is_variable and (is_override or key not in variables):
            variables[key] = declaration
    return list(variables.values())


def _flatten_value(name: str, value: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield (key path, lowercase value) for each item in `value`. Paths start with `name`."""
    value = value.partition("!")[0].strip().removeprefix("light-dark")
    if _BARE_COMPONENTS_PATTERN.fullmatch(value):
        yield (name,), value
        return
    key_stack, item_text, call_depth = [name], "", 0
    for token in [*_MAP_TOKEN_PATTERN.findall(value), ","]:
        is_call = token == "(" and (item_text[-1:].isalnum() or len(key_stack) > 32)
        if call_depth or is_call or token not in "(),":
            call_depth += (token == "(") - (token == ")")
            item_text += token
            continue
        key = item_text.partition("(")[0].rpartition(":")[0]  # A call may have keyword arguments.
        item_value = item_text.removeprefix(f"{key}:")
        key, item_text = key.strip().strip("\"'"), ""
        if token == "(":
            key_stack.append(key)
            continue
        yield tuple(filter(None, [*key_stack, key])) or ("",), " ".join(item_value.lower().split())
        if token == ")" and len(key_stack) > 1:
            key_stack.pop()
    if item_text:  # An unclosed call, which _parse_color_token reports if it is a color function.
        yield (name,), " ".join(item_text.lower().split())[:100].rstrip(",") + ",)"


def _find_variable_token(
    value: str, name: str, functions_by_variable: dict[str, str]
) -> str | None:
    """Return the color token in `value`, or None if the variable `name` is not a single color.

    `functions_by_variable` has the color function to which the style sheet passes each variable.
    """
    used_function = functions_by_variable.get(name)
    has_bare_components = _BARE_COMPONENTS_PATTERN.fullmatch(value) is not None
    if (has_bare_components or value.isalpha()) and is_dimension_key(name) and not used_function:
        return None  # such as `--spacing: 4 8 16` or `$font-weight: black`
    if has_bare_components:
        value = _wrap_bare_components(value, name, used_function)
    return value if _COLOR_TOKEN_PATTERN.fullmatch(value) else None


def _wrap_bare_components(value: str, name: str, used_function: str | None) -> str:
    """Wrap `value` in `used_function`, or in a function inferred from `name` or `value`."""
    components = value.partition("/")[0].strip()
    matching_functions = (
        function
        for function, pattern in _COMPONENT_PATTERN_BY_FUNCTION.items()
        if pattern.fullmatch(components)
    )
    named_functions = (word for word in split_key(name)[-1:] if re.fullmatch(FUNCTION_NAME, word))
    if function := used_function or next(chain(named_functions, matching_functions), None):
        return f"{function}({value})"
    if is_color_key(name):
        raise InvalidValueError(f"{name}: {value!r} has no color function, such as rgb() or lab()")
    return value


def _read_property(declaration: _Declaration, computed_tokens: list[str]) -> list[ColorEntry]:
    if declaration.is_variable or not _COLOR_PROPERTY_PATTERN.search(declaration.name.lower()):
        return []
    tokens = _COLOR_TOKEN_PATTERN.findall(" ".join(declaration.value.lower().split()))
    with prefix_errors(f"line {declaration.line_number}"):
        colors = (_parse_color_token(token, computed_tokens) for token in tokens)
        return [ColorEntry(rgb) for rgb in colors if rgb]


def _parse_color_token(token: str, computed_tokens: list[str]) -> Rgb | None:
    """Return the color of `token`, or None if `token` is transparent or is not a color.

    A computed color also gives None, and is appended to `computed_tokens`.
    """
    literal = _COMPUTED_ALPHA_PATTERN.sub("", get_keyword_hex(token) or token)
    if literal.isalpha() or is_transparent(literal):
        return None
    if _COMPUTED_COLOR_PATTERN.match(literal):
        computed_tokens.append(token)
        return None
    return parse_function(literal, clamp=True) or parse_color(literal).rgb
