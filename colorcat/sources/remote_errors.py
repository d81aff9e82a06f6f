"""Classifying the errors of fsspec's backends by their type, HTTP status and S3 error code."""

import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple

lazy from botocore import exceptions as boto_errors  # type: ignore[import-untyped]

_TRANSIENT_STATUSES = (408, 425, 429)  # besides every status from 500 up


class Diagnosis(NamedTuple):
    """A failed request: the error to report, and whether and when to retry."""

    error: OSError  # The message contains no address and no credential.
    is_transient: bool = False
    retry_after_seconds: float = 0


def diagnose_error(error: BaseException) -> Diagnosis:
    """Classify an `error` from HTTP, or from any backend other than S3."""
    if isinstance(error, FileNotFoundError):
        error = error.__cause__ or error  # fsspec reports every HTTP failure as "not found".
    if isinstance(status := getattr(error, "status", None), int):
        headers = getattr(error, "headers", None) or {}
        return _diagnose_status(status, headers)
    match error:
        case FileNotFoundError():
            return _diagnose_status(404, {})
        case PermissionError():
            return _diagnose_status(403, {})
        case TimeoutError():
            return Diagnosis(OSError("the server timed out"), is_transient=True)
    return Diagnosis(OSError(f"the connection failed ({type(error).__name__})"), is_transient=True)


def diagnose_s3_error(error: BaseException) -> Diagnosis:
    """Classify an s3fs `error` by the server response in the chained exception."""
    match error:
        case OSError(__cause__=boto_errors.ClientError() as cause):
            metadata = cause.response["ResponseMetadata"]
            error_code = cause.response["Error"].get("Code", "")
            return _diagnose_s3_response(
                error_code, metadata["HTTPStatusCode"], metadata["HTTPHeaders"]
            )
        case boto_errors.ConnectTimeoutError() | boto_errors.ReadTimeoutError():
            return diagnose_error(TimeoutError())
        case (
            boto_errors.NoCredentialsError()
            | boto_errors.PartialCredentialsError()
            | boto_errors.CredentialRetrievalError()
        ):
            return Diagnosis(PermissionError("found no credentials"))
        case boto_errors.SSOError() | boto_errors.TokenRetrievalError():
            return Diagnosis(PermissionError("the AWS login has expired; log in again"))
    return diagnose_error(error)


def _diagnose_s3_response(error_code: str, status: int, headers: Mapping[str, str]) -> Diagnosis:
    match error_code:
        case "ExpiredToken" | "TokenRefreshRequired":
            return Diagnosis(PermissionError("the AWS session token has expired; renew it"))
        case "400":  # The response to a HEAD request has no body, and so no error code.
            return Diagnosis(
                PermissionError("the server answered 400; the AWS session token may have expired")
            )
        case "InvalidObjectState":
            return Diagnosis(OSError("archived in S3 Glacier; restore it first"))
        case "SlowDown" | "503":
            error = OSError("S3 is throttling requests; try again later or with fewer --jobs")
            return Diagnosis(
                error, is_transient=True, retry_after_seconds=_parse_retry_after(headers)
            )
        case "RequestTimeout":  # S3 sends it with status 400.
            return diagnose_error(TimeoutError())
    return _diagnose_status(status, headers)


def _diagnose_status(status: int, headers: Mapping[str, str]) -> Diagnosis:
    if status in (404, 410):
        return Diagnosis(FileNotFoundError("not found"))
    if status in (401, 403):
        return Diagnosis(PermissionError("access denied"))
    is_transient = status >= 500 or status in _TRANSIENT_STATUSES
    error = OSError(f"the server answered {status}")
    return Diagnosis(error, is_transient, _parse_retry_after(headers))


def _parse_retry_after(headers: Mapping[str, str]) -> float:
    """Return the Retry-After delay in `headers` in seconds, or 0 if absent or invalid."""
    header_value = headers.get("retry-after", "")
    with suppress(ValueError, OverflowError):
        if header_value.isdecimal():
            return float(header_value)
        return parsedate_to_datetime(header_value).timestamp() - time.time()
    return 0
