from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from whatwhere.parallel import in_order


@given(st.lists(st.integers(), max_size=20), st.integers(1, 4))
def test_a_failing_source_gives_every_result_first(items, threads):
    def source():
        yield from items
        raise OSError("gone")

    results = in_order(str, source(), threads)
    assert [next(results) for _ in items] == list(map(str, items))
    with pytest.raises(OSError, match="gone"):
        next(results)


def test_failing_work_is_raised_in_its_turn():
    results = in_order(lambda number: 1 / number, [1, 2, 0, 4], 2)
    assert [next(results), next(results)] == [1, 0.5]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_an_endless_source_is_read_only_a_little_ahead():
    source = count()
    assert next(in_order(str, source, 2)) == "0"
    assert next(source) <= 4
