"""The commands, in the order of `colorcat --help`.

Each module has a command `run_NAME`, which declares the options and calls the API. Most modules
also define a renderer. To add a command, write its module and import `run_NAME` here.
"""

# ruff: noqa: F401, I001

lazy from colorcat.cli.commands.index import run_index
lazy from colorcat.cli.commands.stats import run_stats
lazy from colorcat.cli.commands.label import run_label
lazy from colorcat.cli.commands.prune import run_prune
lazy from colorcat.cli.commands.relocate import run_relocate
lazy from colorcat.cli.commands.similar import run_similar
lazy from colorcat.cli.commands.search import run_search
lazy from colorcat.cli.commands.cluster import run_cluster
lazy from colorcat.cli.commands.duplicates import run_duplicates
lazy from colorcat.cli.commands.list import run_list
lazy from colorcat.cli.commands.serve import run_serve
lazy from colorcat.cli.commands.tag import run_tag
lazy from colorcat.cli.commands.palette import run_palette
lazy from colorcat.cli.commands.preview import run_preview
lazy from colorcat.cli.commands.compare import run_compare
lazy from colorcat.cli.commands.classify import run_classify
lazy from colorcat.cli.commands.audit import run_audit
lazy from colorcat.cli.commands.theme import run_theme
lazy from colorcat.cli.commands.recolor import run_recolor
