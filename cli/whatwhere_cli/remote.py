"""What `serve` and `stream` share: the security options, and the log's form."""

import argparse
import logging
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from whatwhere.rpc.security import Tls


def add_security(parser: argparse.ArgumentParser, *, ca: str) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("security")
    group.add_argument("--token-file", metavar="FILE", help="a bearer token (default: $WHATWHERE_TOKEN)")
    group.add_argument("--tls-cert", metavar="PEM", help="this end's certificate")
    group.add_argument("--tls-key", metavar="PEM", help="its private key")
    group.add_argument("--tls-ca", metavar="PEM", help=ca)
    return group


def tls(arguments: argparse.Namespace, *, wanted: bool = False) -> "Tls | None":
    from whatwhere.rpc.security import Tls

    files = Tls(cert=arguments.tls_cert, key=arguments.tls_key, ca=arguments.tls_ca)
    return files if wanted or files != Tls() else None


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.INFO)
