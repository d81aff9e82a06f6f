"""HEIF decoding: HEIC, AVIF and JPEG-coded HEIF."""
