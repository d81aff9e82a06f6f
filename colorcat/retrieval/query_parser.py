"""Parsing of color search queries."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from colorcat.color.css import Rgb
from colorcat.color.parser import ParsedColor, parse_color
from colorcat.color.tokenizer import ColorToken, parse_token_weights, tokenize_color_line
from colorcat.enums import Mood
from colorcat.errors import InvalidValueError
from colorcat.retrieval.regions import ImageRegion, parse_region

MAX_INCLUDE_TERMS = 12
MAX_EXCLUDE_TERMS = 32

_MOODS = frozenset(Mood)


@dataclass(frozen=True)
class QueryTerm:
    """One color of a query."""

    text: str  # the color as typed
    color: ParsedColor
    weight: float | None = None  # the requested fraction of the image, in (0, 1]
    region: ImageRegion | None = None

    @property
    def rgb(self) -> Rgb:
        """The sRGB value of the color, or a typical value for a basic color."""
        return self.color.rgb


@dataclass(frozen=True)
class ColorQuery:
    """A parsed search query: the required and the excluded colors and moods."""

    include_terms: tuple[QueryTerm, ...]
    exclude_terms: tuple[QueryTerm, ...] = ()
    include_moods: tuple[Mood, ...] = ()
    exclude_moods: tuple[Mood, ...] = ()

    @property
    def regions(self) -> list[ImageRegion]:
        """The regions that `include_terms` name."""
        return [term.region for term in self.include_terms if term.region]

    def to_palette_text(self) -> str | None:
        """Format `include_terms` for `Palette.parse`, or return None if there are none."""
        term_texts = (
            f"{term.text}:{100 * term.weight:.3g}%" if term.weight else term.text
            for term in self.include_terms
        )
        return ", ".join(term_texts) or None


def parse_query(terms: Sequence[str], without: Sequence[str] = ()) -> ColorQuery:
    """Parse search terms such as "red", "#1b2a49", "navy:60", "blue@top" and "pastel".

    Args:
        terms: The colors and moods to include. One string may hold several.
        without: The colors and moods to exclude, with no weights or regions.

    Raises:
        InvalidValueError: A term is malformed, or the query is empty, too long or contradictory.
    """
    include_terms, include_moods = _parse_terms(terms)
    exclude_terms, exclude_moods = _parse_terms(without)
    if not (include_terms or include_moods or exclude_terms or exclude_moods):
        raise InvalidValueError("a search needs at least one color or mood")
    if len(include_terms) > MAX_INCLUDE_TERMS or len(exclude_terms) > MAX_EXCLUDE_TERMS:
        raise InvalidValueError(
            f"a search takes at most {MAX_INCLUDE_TERMS} included and {MAX_EXCLUDE_TERMS} excluded "
            "colors; match a longer list as a palette"
        )
    for term in exclude_terms:
        if term.weight or term.region:
            raise InvalidValueError(f"an excluded color takes no weight or region: use {term.text}")
    include_colors = {term.color for term in include_terms}
    conflicts = [term.text for term in exclude_terms if term.color in include_colors]
    conflicts += [mood for mood in exclude_moods if mood in include_moods]
    if conflicts:
        raise InvalidValueError(f"{conflicts[0]} is both included and excluded")
    normalized_terms = _normalize_weights(_merge_duplicate_terms(include_terms))
    return ColorQuery(normalized_terms, tuple(exclude_terms), include_moods, exclude_moods)


def _parse_terms(texts: Sequence[str]) -> tuple[list[QueryTerm], tuple[Mood, ...]]:
    try:
        tokens = [token for text in texts for token in tokenize_color_line(text, _MOODS)]
        return _parse_tokens(tokens)
    except InvalidValueError:
        with suppress(InvalidValueError):  # A shell splits an unquoted "dusty rose" in two.
            return _parse_tokens(tokenize_color_line(" ".join(texts), _MOODS, allow_labels=False))
        raise


def _parse_tokens(tokens: list[ColorToken]) -> tuple[list[QueryTerm], tuple[Mood, ...]]:
    terms, moods = [], []
    for token, weight in zip(tokens, parse_token_weights(tokens), strict=True):
        region = None if token.region is None else parse_region(token.region)
        if token.color.startswith("-"):
            raise InvalidValueError(
                f"a minus sign excludes nothing; search without {token.color.lstrip('-')} instead"
            )
        if token.color.lower() not in _MOODS:
            terms.append(QueryTerm(token.color, parse_color(token.color, _MOODS), weight, region))
        elif weight or region:
            raise InvalidValueError(f"{token.color} is a mood, which takes no weight or region")
        else:
            moods.append(Mood(token.color.lower()))
    return terms, tuple(dict.fromkeys(moods))


def _merge_duplicate_terms(terms: list[QueryTerm]) -> list[QueryTerm]:
    """Merge `terms` that have the same color and region, adding their weights."""
    merged_terms: dict[tuple[ParsedColor, ImageRegion | None], QueryTerm] = {}
    for term in terms:
        previous_term = merged_terms.get((term.color, term.region))
        if previous_term and previous_term.weight:
            term = replace(term, weight=previous_term.weight + (term.weight or 0))
        merged_terms[term.color, term.region] = term
    return list(merged_terms.values())


def _normalize_weights(terms: list[QueryTerm]) -> tuple[QueryTerm, ...]:
    """Return `terms`, with their weights normalized to sum to 1 if the sum exceeds 1."""
    total_weight = max(sum(term.weight or 0 for term in terms), 1)
    return tuple(replace(term, weight=term.weight and term.weight / total_weight) for term in terms)
