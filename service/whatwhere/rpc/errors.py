"""The one place where errors become status codes."""

from grpc import StatusCode

from whatwhere.errors import Error


class ServerError(Error):
    """A server refused a call, ended it, or could not be reached. `code` is the gRPC status."""

    def __init__(self, message: str, code: StatusCode = StatusCode.UNKNOWN) -> None:
        super().__init__(message)
        self.code = code


def status_of(error: Exception) -> tuple[StatusCode, str]:
    """What a client is told. The text of an unexpected exception stays in the server's log."""
    if isinstance(error, ServerError):
        return error.code, str(error)
    if isinstance(error, Error):
        return StatusCode.INVALID_ARGUMENT, str(error)
    return StatusCode.INTERNAL, "the server failed; its log has the cause"
