"""Tokenization of a line of colors: `navy gold`, `navy:60, dusty rose@top`, `264653-2a9d8f`."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from operator import attrgetter

import numpy as np

from colorcat.color.conversions import srgb_to_perceptual
from colorcat.color.css import FUNCTION_NAME, Rgb
from colorcat.color.parser import QUOTES, find_color, is_misspelled_name, parse_color
from colorcat.errors import InvalidValueError

MAX_LINE_LENGTH = 20_000  # characters

_MAX_WORDS_PER_COLOR = 4
# In about CIEDE2000 units. "Red #8b0000" is within this distance, and "red #ff8800" is not.
_MAX_LABEL_DISTANCE = 25
_CHANNEL = r"\d{1,3}(?![\w%])"
_HEX_VALUE = r"(?:\#\w+|(?:0x)?[0-9a-f]{6}(?![\w%.-]))"
_TOKEN_PATTERN = re.compile(
    rf"""(?P<connector> (?:[:=]|(?<!\S)[-\u2013\u2014])[ \t]*
            (?=[{QUOTES}]?(?:{_HEX_VALUE}|{FUNCTION_NAME}[ ]*\())
            | \((?={_HEX_VALUE}\)) )
    | (?P<weight> :[ ]*(?:\d+,\d\d?(?![\w,]) | [^\s,;|+&@\]{QUOTES}]*)(?:[ ]%)?
            | \(?[\d.]+[ ]?%(?![\s,]*[\d.]+%)\)? )
    | (?P<region> @[ ]*(?:(?:top|bottom|upper|lower)[ ](?=left|right))?[\w-]* )
    | (?P<value> (?:\b{FUNCTION_NAME}[ ]*)?\([^()]*\)
            | {_CHANNEL}(?:[ ]*,[ ]*{_CHANNEL}){{2}} | {_HEX_VALUE}\)? )
    | (?P<separator> [,;|+&\[\]\n\r•] | and\b | (?<!\S)[-*/](?!\S) | $ )
    | (?P<word> [^\s,;|+&\[\]:@{QUOTES}][^\s,;|+&\[\]:@=]* )""",
    re.VERBOSE | re.IGNORECASE,
)
_HEX_DELIMITER_PATTERN = re.compile(
    r"(?<=[0-9a-f]{6})[-/_](?=#?[0-9a-f]{6})|(?<=[0-9a-f]{3})-?(?=#)", re.I
)
_COOLORS_URL_PATTERN = re.compile(r"(?:https?://)?coolors\.co/(?:palette/)?")
_WEIGHT_PATTERN = re.compile(r"((?:\d{1,12}(?:[.,]\d{0,20})?|\.\d{1,20})(?:[eE][-+]?\d\d?)?)\s*%?")


@dataclass(frozen=True)
class ColorToken:
    """One color token and its optional `weight` and `region` suffixes, as unvalidated text."""

    color: str
    weight: str | None = None
    region: str | None = None
    label: str = ""  # the name written beside a value, as in `Navy #1b2a49`


@dataclass
class _Span:
    """A color value or a sequence of words, with optional `weight` and `region` suffixes."""

    words: list[str]
    is_value: bool = False
    weight: str | None = None
    region: str | None = None
    is_joined: bool = False  # Punctuation connects this span to the next, as in `Navy: #1b2a49`.

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def has_suffix(self) -> bool:
        return self.weight is not None or self.region is not None


def tokenize_color_line(
    line: str, keywords: Collection[str] = (), *, allow_labels: bool = True
) -> list[ColorToken]:
    """Split `line` into unvalidated color tokens.

    Args:
        line: The text as typed or pasted.
        keywords: Words that are accepted instead of a color.
        allow_labels: Read a name and the value beside it, as in `Navy #1b2a49`, as one color.

    Raises:
        InvalidValueError: `line` is longer than MAX_LINE_LENGTH.
    """
    if len(line) > MAX_LINE_LENGTH:
        raise InvalidValueError(f"{line[:20]!r}... is too long to be a list of colors")
    line = _COOLORS_URL_PATTERN.sub("", unicodedata.normalize("NFKC", line))
    segments = _split_segments(_HEX_DELIMITER_PATTERN.sub(",", line))
    pairs = _find_labeled_values(segments, keywords) if allow_labels else []
    label_by_value_id = {id(value): label for label, value in pairs}
    label_ids = {id(label) for label, _ in pairs}
    tokens = []
    for span in chain.from_iterable(segments):
        if label := label_by_value_id.get(id(span)):
            suffix_span = span if span.has_suffix else label
            tokens.append(ColorToken(span.text, suffix_span.weight, suffix_span.region, label.text))
        elif id(span) not in label_ids:
            *colors, last_color = [*_split_color_names(span.words, keywords)] or [""]
            tokens += [*map(ColorToken, colors), ColorToken(last_color, span.weight, span.region)]
    return tokens


def parse_token_weights(
    tokens: Sequence[ColorToken], max_weight: float = 100
) -> list[float | None]:
    """Return the weight of each of `tokens` as a fraction, or None if unweighted.

    Raises:
        InvalidValueError: A weight as typed is not a number in (0, `max_weight`].
    """
    weight_by_text = {
        token.weight: parse_weight(token.weight, token.color, max_weight)
        for token in tokens
        if token.weight is not None
    }
    # navy:0.6 gold:0.2 are fractions, but navy:60 gold:0.5, red:1 and red:0.5% are percentages.
    are_fractions = "%" not in "".join(weight_by_text) and all(
        number <= 1 and not text.isdigit() for text, number in weight_by_text.items()
    )
    scale = 1 if are_fractions else 100
    return [
        None if token.weight is None else weight_by_text[token.weight] / scale for token in tokens
    ]


def parse_weight(text: str, color: str, max_weight: float) -> float:
    """Parse a weight `text` such as "60", "0,6" or "60%". The error message names `color`.

    Raises:
        InvalidValueError: `text` is not a number in (0, `max_weight`].
    """
    match = _WEIGHT_PATTERN.fullmatch(text)
    weight = float(match[1].replace(",", ".")) if match else -1
    if not 0 < weight <= max_weight:
        limit = f" and at most {max_weight}" if weight > 0 else ""
        raise InvalidValueError(
            f"the weight of {color[:64]!r} must be above 0{limit}, like navy:60, not {text[:20]!r}"
        )
    return weight


def is_similar_to_name(rgb: Rgb, name: str) -> bool:
    """Return True if `name` is a color name within _MAX_LABEL_DISTANCE of `rgb`."""
    named_color = find_color(name)
    if named_color is None or named_color.name is None:
        return False
    value_coordinates, name_coordinates = srgb_to_perceptual([rgb, named_color.rgb])
    return bool(np.linalg.norm(value_coordinates - name_coordinates) < _MAX_LABEL_DISTANCE)


def _split_segments(line: str) -> list[list[_Span]]:
    """Tokenize `line` into spans, grouped into the segments that separators delimit."""
    segments: list[list[_Span]] = [[]]
    last_span = None
    for token in _TOKEN_PATTERN.finditer(line):
        token_type, text = str(token.lastgroup), token[0]
        if token_type == "separator":
            segments.append([])
        elif token_type == "connector":
            if last_span:
                last_span.is_joined = True
        elif token_type in ("weight", "region"):
            if last_span is None or getattr(last_span, token_type) is not None:
                segments[-1].append(last_span := _Span([]))
            setattr(last_span, token_type, text[text[0] in ":@" :].strip(" ()"))
        elif token_type == "value":
            value = text if "(" in text else text.removesuffix(")")
            segments[-1].append(last_span := _Span([value], is_value=True))
        elif segments[-1] and last_span and not (last_span.is_value or last_span.has_suffix):
            last_span.words.append(text.rstrip(QUOTES))
        else:
            segments[-1].append(last_span := _Span([text.rstrip(QUOTES)]))
    return segments


def _find_labeled_values(
    segments: list[list[_Span]], keywords: Collection[str]
) -> list[tuple[_Span, _Span]]:
    """Return the (label, value) span pairs in `segments`.

    If there are several values and each has an adjacent word span, every such span is a label.
    Otherwise each pair is tested separately, so that `navy #c9a227` remains two colors and
    `keywords` remain search terms.
    """
    pairs = [pair for segment in segments for pair in _pair_spans(segment)]
    value_count = sum(span.is_value for span in chain.from_iterable(segments))
    if all(value.text.isdigit() for _, value in pairs):  # such as "invoice 204518"
        return [pair for pair in pairs if is_similar_to_name(_parse_value(pair), pair[0].text)]
    if len(pairs) == value_count > 1:
        return pairs
    return [pair for pair in pairs if _is_label(pair, keywords)]


def _pair_spans(segment: list[_Span]) -> Iterator[tuple[_Span, _Span]]:
    """Yield each candidate (label, value) pair of adjacent spans in `segment`."""
    index = 0
    while index + 1 < len(segment):
        left_span, right_span = segment[index : index + 2]
        label_span, value_span = sorted((left_span, right_span), key=attrgetter("is_value"))
        is_pair = (
            value_span.is_value
            and not label_span.is_value
            and re.match(r"\w", label_span.text)
            and not left_span.has_suffix
            and not (label_span is right_span and label_span.is_joined)
            and find_color(value_span.text)
        )
        if is_pair:
            yield label_span, value_span
        index += 2 if is_pair else 1


def _is_label(pair: tuple[_Span, _Span], keywords: Collection[str]) -> bool:
    """Return False if the label span of `pair` is a separate color or one of `keywords`."""
    label_span = pair[0]
    if label_span.is_joined:
        return True
    if label_span.has_suffix or label_span.text.lower() in keywords:
        return False
    terms = _split_color_names(label_span.words, keywords)
    colors = [find_color(term) for term in terms if term.lower() not in keywords]
    are_names = all(color and color.name for color in colors)
    are_values = all(color and not color.name for color in colors)
    return not (are_names or are_values) or is_similar_to_name(_parse_value(pair), label_span.text)


def _parse_value(pair: tuple[_Span, _Span]) -> Rgb:
    return parse_color(pair[1].text).rgb


def _split_color_names(words: list[str], keywords: Collection[str]) -> Iterator[str]:
    """Split `words` into color names, `keywords` and unknown tokens, by longest match."""

    def is_color_or_keyword(words: Sequence[str]) -> bool:
        color_text = " ".join(words)
        return color_text.lower() in keywords or find_color(color_text) is not None

    if len(words) > 1 and is_color_or_keyword(words):
        words = [" ".join(words)]
    while words:
        max_word_count = 1 if words[0].startswith("#") else min(_MAX_WORDS_PER_COLOR, len(words))
        prefixes = (words[:word_count] for word_count in range(max_word_count, 0, -1))
        color_words = next(
            (prefix for prefix in prefixes if is_color_or_keyword(prefix) and _can_join(prefix)),
            None,
        )
        if color_words is None:
            # The misspelled name is both words of "dusy rose", but only "nevy" in "nevy gold".
            is_one_name = "".join(words[:2]).isalpha() and is_misspelled_name(" ".join(words[:2]))
            color_words = words[: 2 if is_one_name else 1]
        yield " ".join(color_words)
        words = words[len(color_words) :]


def _can_join(words: Sequence[str]) -> bool:
    """Return False if `words` has adjacent basic terms, so that `green blue` stays two colors."""
    is_basic_term = (color and color.basic_color for color in map(find_color, words))
    return not any(map(all, pairwise(is_basic_term)))
