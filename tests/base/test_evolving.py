from dataclasses import dataclass
from functools import cached_property

import pytest

from trimtab.base.evolving import replace


def test_a_changed_copy_forgets_what_was_cached_and_refuses_an_unknown_field():
    @dataclass(frozen=True)
    class Square:
        side: int

        @cached_property
        def area(self):
            return self.side**2

    small = Square(2)
    assert (small.area, replace(small, side=3).area, small.side) == (4, 9, 2)
    with pytest.raises(TypeError, match="size"):
        replace(small, size=3)
