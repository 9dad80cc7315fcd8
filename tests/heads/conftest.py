import pytest

import whatwhere
from whatwhere_cli.main import main


@pytest.fixture(scope="session")
def model():
    return whatwhere.load("paper", threads=1)


@pytest.fixture
def command(capsys):
    """Runs the command line, and gives its exit status and all that it printed."""

    def run(*arguments):
        status = main(list(map(str, arguments)))
        return status, "".join(capsys.readouterr())

    return run
