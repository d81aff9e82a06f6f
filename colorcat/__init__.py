"""Catalog images by color.

Each name is imported on first use, so that `import colorcat` and `--help` are fast.
"""

lazy from colorcat.api.auditing import AssetAudit, audit
lazy from colorcat.api.catalog import Catalog
lazy from colorcat.api.classification import Classification, classify, evaluate
lazy from colorcat.api.clustering import Group
lazy from colorcat.api.comparison import Comparison, compare
lazy from colorcat.api.duplicates import DuplicateImage, DuplicateSet, DuplicateSets
lazy from colorcat.api.image_analysis import ImageAnalysis, analyze
lazy from colorcat.api.labeling import Correction
lazy from colorcat.api.matches import Match
lazy from colorcat.api.palettes import ImagePalette, extract_palette, read_palette, read_palettes
lazy from colorcat.api.previews import quantize
lazy from colorcat.api.recoloring import recolor
lazy from colorcat.api.results import Images
lazy from colorcat.api.statistics import GroupStats, Stats
lazy from colorcat.api.tagging import TagReport
lazy from colorcat.api.themes import create_theme
lazy from colorcat.design.audit import ForeignColor
lazy from colorcat.design.theme import Theme, ThemePair
lazy from colorcat.enums import ColorClass, Mood, Shape, Tone
lazy from colorcat.errors import (
    CatalogError,
    ColorcatError,
    InvalidValueError,
    MissingExtraError,
    UnreadableImageError,
)
lazy from colorcat.export.audit_report import write_audit_report
lazy from colorcat.export.chart import write_chart
lazy from colorcat.export.contact_sheet import write_contact_sheet
lazy from colorcat.export.directories import export_clusters, export_images
lazy from colorcat.export.directory_sync.corrections import read_corrections
lazy from colorcat.export.poster import write_wall
lazy from colorcat.export.previews import write_previews
lazy from colorcat.export.recolored_files import write_recolored
lazy from colorcat.palette import Palette, Swatch
lazy from colorcat.retrieval.match_quality import MatchQuality
lazy from colorcat.storage.records import CatalogImage

__all__ = [
    "AssetAudit",
    "Catalog",
    "CatalogError",
    "CatalogImage",
    "Classification",
    "ColorClass",
    "ColorcatError",
    "Comparison",
    "Correction",
    "DuplicateImage",
    "DuplicateSet",
    "DuplicateSets",
    "ForeignColor",
    "Group",
    "GroupStats",
    "ImageAnalysis",
    "ImagePalette",
    "Images",
    "InvalidValueError",
    "Match",
    "MatchQuality",
    "MissingExtraError",
    "Mood",
    "Palette",
    "Shape",
    "Stats",
    "Swatch",
    "TagReport",
    "Theme",
    "ThemePair",
    "Tone",
    "UnreadableImageError",
    "analyze",
    "audit",
    "classify",
    "compare",
    "create_theme",
    "evaluate",
    "export_clusters",
    "export_images",
    "extract_palette",
    "quantize",
    "read_corrections",
    "read_palette",
    "read_palettes",
    "recolor",
    "write_audit_report",
    "write_chart",
    "write_contact_sheet",
    "write_previews",
    "write_recolored",
    "write_wall",
]
