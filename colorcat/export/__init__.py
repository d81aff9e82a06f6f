"""Results as files: tables, directories of links or copies, contact sheets and previews."""
