import subprocess
import sys
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from whatwhere.parallel import Crew


@given(st.lists(st.integers(), max_size=20), st.integers(1, 4))
def test_a_failing_source_gives_every_result_first(items, threads):
    def source():
        yield from items
        raise OSError("gone")

    results = Crew(threads).map(str, source())
    assert [next(results) for _ in items] == list(map(str, items))
    with pytest.raises(OSError, match="gone"):
        next(results)


def test_failing_work_is_raised_in_its_turn():
    results = Crew(2).map(lambda number: 1 / number, [1, 2, 0, 4])
    assert [next(results), next(results)] == [1, 0.5]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_an_endless_source_is_read_only_a_little_ahead():
    source = count()
    assert next(Crew(2).map(str, source)) == "0"
    assert next(source) <= 4


FORK = """
import os, signal
from whatwhere.parallel import Crew
crew = Crew(2)
list(crew.map(str, range(9)))
if not os.fork():
    signal.alarm(10)
    print(*crew.map(str, range(3)))
"""


def test_a_crew_works_on_in_a_forked_process():
    assert subprocess.check_output([sys.executable, "-c", FORK], text=True) == "0 1 2\n"
