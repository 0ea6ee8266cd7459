"""The seeded programs at full size: 500 of them, at each pace."""

import pytest
from seeded import PACES, mistakes


@pytest.mark.parametrize("first", range(0, 500, 100))
@pytest.mark.parametrize("pace", PACES)
def test_seeded_programs(pace, first):
    assert mistakes(range(first, first + 100), pace) == []
