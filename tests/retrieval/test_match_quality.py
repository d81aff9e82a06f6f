from colorcat.palette import Palette
from colorcat.retrieval.embedding import split_distance
from colorcat.retrieval.match_quality import QualityScale, get_image_scale
from tests.support.clusters import make_product_palette


def test_classify_distance_excludes_each_limit():
    qualities = map(QualityScale(0.2, 0.4).classify_distance, [0, 0.2, 0.39, 0.4])

    assert list(qualities) == ["close", "related", "related", "filler"]


def test_get_image_scale_lowers_limits_for_white_background():
    query, similar_palette, different_palette = (
        make_product_palette(color, background_weight=9)
        for color in ("#6b4226", "#704628", "#222222")
    )

    scale = get_image_scale(query, subject=False, colors_only=False)

    assert scale.classify_distance(split_distance(query, similar_palette).total) == "close"
    assert scale.classify_distance(split_distance(query, different_palette).total) != "close"
    assert scale < get_image_scale(Palette.parse("green"), subject=False, colors_only=False)
