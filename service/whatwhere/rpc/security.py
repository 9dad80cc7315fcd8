"""TLS and bearer tokens, for both ends."""

import hmac
import os
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc

from whatwhere.errors import Error

TOKEN_VARIABLE = "WHATWHERE_TOKEN"


@dataclass(frozen=True, kw_only=True)
class Tls:
    """PEM files. A server needs `cert` and `key`, and with `ca` asks clients for a certificate from it.

    A client trusts `ca`, or else the public authorities, and shows `cert` and `key` if it has them.

    >>> Client("cameras.example.org:50051", tls=Tls(ca="ca.pem"))
    """

    cert: str | Path | None = None
    key: str | Path | None = None
    ca: str | Path | None = None

    def server_credentials(self) -> grpc.ServerCredentials:
        if self.cert is None:
            raise Error("a server needs a certificate and its key for TLS")
        cert, key, ca = self._read()
        return grpc.ssl_server_credentials([(key, cert)], ca, require_client_auth=ca is not None)

    def client_credentials(self) -> grpc.ChannelCredentials:
        cert, key, ca = self._read()
        return grpc.ssl_channel_credentials(ca, key, cert)

    def _read(self) -> list[bytes | None]:
        if (self.cert is None) != (self.key is None):
            raise Error("a TLS certificate and its key must be given together")
        try:
            contents = [None if path is None else Path(path).read_bytes() for path in vars(self).values()]
        except OSError as error:
            raise Error(f"cannot read {error.filename}: {error.strerror}") from error
        check = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)  # gRPC would not say what is wrong with a file.
        try:
            if self.cert is not None:
                check.load_cert_chain(self.cert, self.key, password="")
        except ssl.SSLError as error:
            raise Error(f"{self.cert} and {self.key} are not a PEM certificate and its plain key") from error
        try:
            if self.ca is not None:
                check.load_verify_locations(self.ca)
        except ssl.SSLError as error:
            raise Error(f"{self.ca} is not a PEM certificate") from error
        return contents


def find_token(file: str | Path | None = None) -> str | None:
    """The token in a file, or else in the environment. An empty one is an error, not an open door."""
    if file is None:
        token = os.environ.get(TOKEN_VARIABLE)
        return None if token is None else check_token(token, TOKEN_VARIABLE)
    try:
        return check_token(Path(file).read_text("utf-8-sig", "replace"), f"the token in {file}")
    except OSError as error:
        raise Error(f"cannot read the token file {file}: {error.strerror}") from error


def check_token(token: str, name: str = "the token") -> str:
    token = token.strip()
    if not (0 < len(token) <= 4096 and token.isascii() and token.isprintable()):
        raise Error(f"{name} must be one line of 1 to 4096 ASCII characters")
    return token


class RequireToken(grpc.ServerInterceptor):
    """Refuses a call before any message is read. Health stays open, since probes carry no token."""

    def __init__(self, token: str, on_refusal: Callable[[], None]) -> None:
        self._token = check_token(token).encode()
        self._on_refusal = on_refusal

    def intercept_service(self, continuation: Callable[[Any], Any], details: Any) -> Any:
        scheme, _, token = dict(details.invocation_metadata).get("authorization", "").partition(" ")
        if details.method.startswith("/grpc.health.v1.Health/") or (
            scheme.lower() == "bearer" and hmac.compare_digest(token.encode(), self._token)
        ):
            return continuation(details)
        return grpc.stream_stream_rpc_method_handler(self._refuse)

    def _refuse(self, requests: object, context: grpc.ServicerContext) -> None:
        self._on_refusal()
        context.abort(grpc.StatusCode.UNAUTHENTICATED, "the bearer token is missing or wrong")
