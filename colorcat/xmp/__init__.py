"""Reading and editing XMP sidecar files."""
