"""The routes that rank images by similarity or color, and the color picker's choices."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from colorcat.api.catalog import Catalog
from colorcat.api.filters import FILTERS
from colorcat.api.matches import Match
from colorcat.color.conversions import rgb_to_hex
from colorcat.color.names import get_color_name
from colorcat.color.parser import parse_color
from colorcat.enums import ColorClass
from colorcat.export.contact_sheet import SheetQuery
from colorcat.export.serializers import JsonObject
from colorcat.export.thumbnails import get_display_name
from colorcat.palette import Palette
from colorcat.retrieval.query_parser import parse_query
from colorcat.retrieval.regions import ImageRegion
from colorcat.storage.records import CatalogImage
from colorcat.web.downloads import Downloader
from colorcat.web.params import RankingParams, SearchParams, SimilarParams, get_image_or_404
from colorcat.web.routes.palettes import parse_palette_text
from colorcat.web.serializers import (
    build_json_response,
    serialize_matches,
    serialize_query,
)

# The picker's swatches, at the moderate chroma typical of photographs: one row per lightness.
_PICKER_SWATCHES = [
    "f2c4bd f5cfae eedcb8 f4ebb4 d9e3b0 bfdcba b9dfd8 c0dcec c1cdec d2c6e6 e8c4dc f4c6d0 ffffff",
    "e2796a ec9c58 cfae78 ecd05c a9bb62 7ab374 68b8ad 74b0d6 7c9ad6 9f88cb c97fb5 e88ba4 b8b8b8",
    "c22b26 dc6a1c 9a6f3c e0b020 72882e 3c8440 23877f 327fae 3560b4 68469f 9c3a86 cf3565 6b6b6b",
    "6e1b1a 87401a 52381f 7d661c 3f4a1e 1f4527 164a49 1b4560 1b2a55 372459 551f4b 701c39 111111",
]


def create_search_router(catalog: Catalog, downloader: Downloader) -> APIRouter:
    """Create the routes for similarity and color searches in `catalog`."""
    router = APIRouter()

    def build_ranking_response(
        matches: list[Match],
        params: RankingParams,
        title: str,
        sheet_query: SheetQuery | None = None,
    ) -> Response:
        matches = matches[params.offset :]
        if params.download:
            return downloader.stream_result(
                matches, params.download, title, params.filters, sheet_query
            )
        return build_json_response(
            images=serialize_matches(matches, include_subject=params.subject)
        )

    def find_similar(
        query: CatalogImage | Palette, params: SimilarParams, query_name: str
    ) -> Response:
        matches = catalog.similar(
            query,
            params.offset + params.limit,
            subject=params.subject,
            farthest=params.farthest,
            colors_only=params.colors_only,
            distinct=params.distinct,
            **params.filters,
        )
        sheet_query = (
            SheetQuery(query) if isinstance(query, Palette) else SheetQuery(query.palette, query)
        )
        title = f"Pictures {'unlike' if params.farthest else 'like'} {query_name}"
        return build_ranking_response(matches, params, title, sheet_query)

    @router.get("/images/{id}/similar")
    def find_similar_to_image(id: int, params: Annotated[SimilarParams, Query()]) -> Response:
        image = get_image_or_404(catalog, id)
        return find_similar(image, params, get_display_name(image.path))

    @router.get("/palettes/{palette}/similar")
    def find_similar_to_palette(
        palette: str, params: Annotated[SimilarParams, Query()]
    ) -> Response:
        query = parse_palette_text(palette)
        return find_similar(query, params, "a palette" if query.is_user_defined else "an image")

    @router.get("/search")
    def search_by_color(params: Annotated[SearchParams, Query()]) -> Response:
        include_terms, exclude_terms = params.split_terms()
        matches = catalog.search(
            include_terms,
            params.offset + params.limit,
            without=exclude_terms,
            subject=params.subject,
            nearest=params.nearest,
            distinct=params.distinct,
            **params.filters,
        )
        title = ", ".join([*include_terms, *(f"no {term}" for term in exclude_terms)])
        return build_ranking_response(matches, params, title)

    @router.get("/terms")
    def parse_terms(params: Annotated[SearchParams, Query()]) -> Response:
        return build_json_response(**serialize_query(parse_query(*params.split_terms())))

    @router.get("/choices")
    def get_choices() -> Response:
        return build_json_response(
            classes=[_serialize_swatch(name) | {"name": name} for name in ColorClass],
            swatches=[
                [_serialize_swatch(color) for color in row.split()] for row in _PICKER_SWATCHES
            ],
            filters={name: list(spec.choices) for name, spec in FILTERS.items() if spec.choices},
            places=list(ImageRegion),
        )

    return router


def _serialize_swatch(color: str) -> JsonObject:
    rgb = parse_color(color).rgb
    return {"hex": rgb_to_hex(rgb), "name": get_color_name(rgb)}
