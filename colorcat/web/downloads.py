"""Streaming downloads: original files, ZIP, CSV, path lists and contact sheets."""

import mimetypes
import os
import re
import shutil
from collections.abc import Callable, Iterable
from functools import partial
from typing import BinaryIO
from urllib.parse import quote

from fastapi import HTTPException, Response
from fastapi.responses import StreamingResponse

from colorcat.api.catalog import Catalog
from colorcat.api.filter_options import format_result_title
from colorcat.api.filters import Filters
from colorcat.api.matches import Match
from colorcat.api.results import Images
from colorcat.export.contact_sheet import Section, SheetQuery, write_sheet_html
from colorcat.export.records import Records, build_match_records, build_ranked_records
from colorcat.export.tables import write_csv, write_lines
from colorcat.export.thumbnails import get_display_name
from colorcat.export.zip import to_portable_filename, write_zip
from colorcat.sources.locations import directory_to_prefix
from colorcat.sources.opening import open_location
from colorcat.storage.records import CatalogImage
from colorcat.web.auth import AccessPolicy
from colorcat.web.params import MAX_LIMIT, DownloadFormat
from colorcat.web.serializers import build_json_response
from colorcat.web.threads import stream_output

_MAX_TITLE_LENGTH = 80


class Downloader:
    """Builds download responses, subject to the access policy for original files."""

    def __init__(self, catalog: Catalog, policy: AccessPolicy) -> None:
        self._catalog = catalog
        self._policy = policy

    def stream_result(
        self,
        images: Images | list[Match],
        download_format: DownloadFormat,
        title: str,
        filters: Filters,
        query: SheetQuery | None = None,
    ) -> Response:
        """Stream a query result as an attachment, without buffering it in memory.

        Args:
            images: The result, in order.
            download_format: The file format.
            title: The base of the file name and of a contact sheet's heading.
            filters: The query's filters, which are appended to `title`.
            query: The query image or palette that a contact sheet displays.

        Raises:
            HTTPException: A ZIP is requested and the policy forbids originals (status 403).
        """
        title = format_result_title(title, filters)
        file_stem = f"colorcat {title[:_MAX_TITLE_LENGTH].lower()}"
        paths = images.paths() if isinstance(images, Images) else (match.path for match in images)
        match download_format:
            case DownloadFormat.ZIP:
                self._require_originals()
                return _stream_attachment(
                    f"{file_stem}.zip", lambda output: write_zip(output, list(paths))
                )
            case DownloadFormat.CSV:
                records = (
                    build_ranked_records(images)
                    if isinstance(images, Images)
                    else build_match_records(images)
                )
                return _stream_attachment(
                    f"{file_stem}.csv",
                    lambda output: write_csv(output, map(Records.to_csv, records)),
                )
            case DownloadFormat.PATHS:
                return stream_paths(file_stem, paths)
            case DownloadFormat.SUMMARY:
                return build_json_response(total=len(images), offline=self._count_offline(paths))
            case DownloadFormat.HTML:
                sections = [Section("", images)]
                max_images = min(len(images), MAX_LIMIT) or None
                return _stream_attachment(
                    f"{file_stem}.html",
                    lambda output: write_sheet_html(
                        output, title, sections, query=query, max_per_section=max_images
                    ),
                )

    def stream_original(self, image: CatalogImage) -> Response:
        """Stream the unmodified file of `image`, if the policy allows originals."""
        self._require_originals()
        file = open_location(image.path)
        file_size = file.seek(0, os.SEEK_END)
        response = _stream_attachment(get_display_name(image.path), partial(_copy_file, file))
        # With the true media type, an SVG or PDF could run scripts in the gallery's origin.
        if not re.fullmatch(r"image/[\w.-]+", response.media_type or ""):  # not image/svg+xml
            response.headers["Content-Type"] = "application/octet-stream"
        response.headers["Content-Length"] = str(file_size)
        return response

    def _count_offline(self, paths: Iterable[str]) -> int:
        """Return the number of `paths` that are under an offline root."""
        offline_prefixes = tuple(
            directory_to_prefix(root.path) for root in self._catalog.roots() if root.offline
        )
        return sum(path.startswith(offline_prefixes) for path in paths)

    def _require_originals(self) -> None:
        if not self._policy.allows_originals:
            reason = "originals may hold GPS and other metadata; start the gallery with --originals"
            raise HTTPException(403, reason)


def build_disposition_header(file_name: str, disposition: str = "attachment") -> dict[str, str]:
    """Return a Content-Disposition header. `file_name` is percent-encoded to prevent injection."""
    encoded_name = quote(to_portable_filename(file_name))
    return {"Content-Disposition": f"{disposition}; filename*=UTF-8''{encoded_name}"}


def stream_paths(stem: str, paths: Iterable[str]) -> Response:
    """Stream `paths`, one per line, as an attachment named `stem`.txt."""
    return _stream_attachment(f"{stem}.txt", lambda output: write_lines(output, zip(paths)))


def _stream_attachment(file_name: str, write_content: Callable[[BinaryIO], object]) -> Response:
    media_type = mimetypes.guess_type(file_name)[0] or "application/octet-stream"
    return StreamingResponse(
        stream_output(write_content),
        headers=build_disposition_header(file_name),
        media_type=media_type,
    )


def _copy_file(file: BinaryIO, output: BinaryIO) -> None:
    with file:
        file.seek(0)
        shutil.copyfileobj(file, output)
