"""The exception hierarchy. Each message is one line that names the cause."""


class ColorcatError(Exception):
    """The base class of every exception that colorcat raises deliberately."""


class InvalidValueError(ColorcatError, ValueError):
    """An argument is out of range or malformed."""


class CatalogError(ColorcatError):
    """The catalog cannot be opened, written or queried."""


class UnreadableImageError(ColorcatError):
    """An image cannot be read. `name` is its path or URL, and `reason` is the cause."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)  # Pickle rebuilds the error from these.
        self.name = name
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


class NotAnImageError(UnreadableImageError):
    """The file's content is not in a supported image format."""


class UnavailableImageError(UnreadableImageError):
    """A transient read failure, unrelated to the file's content. A retry may succeed."""


class MissingExtraError(ColorcatError):
    """A feature needs an optional dependency that is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(feature, extra)
        self.feature = feature
        self.extra = extra

    def __str__(self) -> str:
        return (
            f"{self.feature} needs the {self.extra} extra: "
            f'run pip install ".[{self.extra}]" in the colorcat checkout'
        )


class MissingDecoderError(NotAnImageError, MissingExtraError):
    """The file's format requires an optional dependency. Directory scans skip such files."""

    def __init__(self, name: str, feature: str, extra: str) -> None:
        self.args = name, feature, extra
        self.name, self.feature, self.extra = self.args
        self.reason = MissingExtraError.__str__(self)


def describe_os_error(error: OSError) -> str:
    """Return a short lowercase description of `error`, to append to a file name."""
    if isinstance(error, IsADirectoryError):
        return "is a directory, not a file"
    if isinstance(error, FileNotFoundError) and error.errno:
        return "no such file; check the path"
    return error.strerror[0].lower() + error.strerror[1:] if error.strerror else str(error)
