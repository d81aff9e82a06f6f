"""Brand audits, interface themes and recoloring, on arrays and palettes."""

DEFAULT_TOLERANCE = 2.0  # CIEDE2000: visible side by side, and above JPEG's error in flat regions
