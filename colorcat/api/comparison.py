"""Comparison of two images or palettes, with the distance decomposed by color pair."""

from dataclasses import dataclass, replace

import numpy as np

from colorcat.api.query_sources import QuerySource, load_query_palette
from colorcat.enums import DEFAULT_K
from colorcat.palette import Palette, Swatch
from colorcat.retrieval.palette_match import explain_palette_distance
from colorcat.retrieval.swatch_cards import detect_user_palette
lazy from colorcat.retrieval.embedding import split_distance
lazy from colorcat.retrieval.transport import TransportPlan, match_color_lists, match_images

_MIN_FLOW_WEIGHT = 1e-9


@dataclass(frozen=True)
class Flow:
    """A fraction `weight` of the area, moved from color `source` of one image to `target`.

    `distance` is this flow's part of `Comparison.distance`.
    """

    source: Swatch
    target: Swatch
    weight: float
    distance: float


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`.

    `distance` is the sum of the flows' distances, `texture_distance` and `extra_color_distance`.

    Attributes:
        distance: The distance by which `Catalog.similar` ranks.
        flows: The corresponding colors, by descending weight. The weights sum to 1.
        a: The palette of the first argument.
        b: The palette of the second argument.
        texture_distance: Between two images, the part that is due to texture.
        extra_color_distance: Between a palette and an image, the part that is due to the image's
            colors outside the palette.
    """

    distance: float
    flows: list[Flow]
    a: Palette
    b: Palette
    texture_distance: float = 0
    extra_color_distance: float = 0


def compare(
    a: QuerySource, b: QuerySource, k: int = DEFAULT_K, *, subject: bool = False
) -> Comparison:
    """Compare the colors of two images or palettes.

    Args:
        a: An image, a Palette, a palette file, or colors as text.
        b: The source to compare with `a`, of any of the same types.
        k: The number of colors to extract from an image.
        subject: Compare only the subjects, without their backgrounds.

    Returns:
        The distance by which `Catalog.similar` ranks, and the colors that correspond.

    Raises:
        ColorcatError: `a` or `b` cannot be read, or has no visible pixels.
    """
    palette_a, palette_b = load_query_palette(a, k), load_query_palette(b, k)
    # Against a user-defined palette, a swatch card is an image, as it is in a catalog.
    colors_a, colors_b = (
        detect_user_palette(palette)
        if palette.is_user_defined >= other_palette.is_user_defined
        else None
        for palette, other_palette in [(palette_a, palette_b), (palette_b, palette_a)]
    )
    if colors_a and colors_b:
        plan = match_color_lists(colors_a, colors_b)
        flows = _list_flows(colors_a, colors_b, plan, plan.total_cost)
        comparison = Comparison(plan.total_cost, flows, palette_a, palette_b)
    elif colors_a:
        comparison = _compare_palette_to_image(colors_a, palette_b, subject=subject)
    elif colors_b:
        comparison = _compare_palette_to_image(colors_b, palette_a, subject=subject)
        flows = [replace(flow, source=flow.target, target=flow.source) for flow in comparison.flows]
        comparison = replace(comparison, flows=flows)
    else:
        comparison = _compare_images(palette_a, palette_b, subject=subject)
    return replace(
        comparison,
        a=_select_colors(palette_a, subject=subject),
        b=_select_colors(palette_b, subject=subject),
    )


def _compare_images(a: Palette, b: Palette, *, subject: bool) -> Comparison:
    total_distance, texture_distance = split_distance(a, b, subject=subject)
    a, b = _select_colors(a, subject=subject), _select_colors(b, subject=subject)
    flows = _list_flows(a, b, match_images(a, b), total_distance - texture_distance)
    return Comparison(total_distance, flows, a, b, texture_distance=texture_distance)


def _compare_palette_to_image(
    palette: Palette, image_palette: Palette, *, subject: bool
) -> Comparison:
    breakdown = explain_palette_distance(palette, image_palette, subject=subject)
    swatches_by_hex = {
        swatch.hex: swatch for swatch in _select_colors(image_palette, subject=subject)
    }
    swatches = [swatches_by_hex.get(swatch.hex, swatch) for swatch in image_palette]
    flows = [
        Flow(color, swatches[index], color.weight, float(distance))
        for color, index, distance in zip(
            palette, breakdown.nearest_indices, breakdown.color_distances, strict=True
        )
    ]
    return Comparison(
        breakdown.distance,
        flows,
        palette,
        image_palette,
        extra_color_distance=breakdown.extra_distance,
    )


def _select_colors(palette: Palette, *, subject: bool) -> Palette:
    return palette.without_backdrop() if subject else palette


def _list_flows(a: Palette, b: Palette, plan: TransportPlan, distance: float) -> list[Flow]:
    """Return the flows of `plan` from `a` to `b`, dividing `distance` in proportion to cost."""
    costs = plan.weights * (plan.costs + 1e-9)  # The offset avoids division by zero.
    distances = costs * (distance / costs.sum())
    sources, targets = a.colors, b.colors
    flows = [
        Flow(sources[row], targets[column], float(weight), float(distances[row, column]))
        for (row, column), weight in np.ndenumerate(plan.weights)
        if weight > _MIN_FLOW_WEIGHT
    ]
    return sorted(flows, key=lambda flow: -flow.weight)
