"""The public Python API, which the commands and the gallery call."""
