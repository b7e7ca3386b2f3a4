"""Which of a feed's tags a name in a model's settings stands for."""

import re
from collections import Counter
from functools import lru_cache


def without_units(name: str) -> str:
    """`TI104 [°C]` as `TI104`."""
    return (
        re.sub(r"(?<=\S) ?(?:\([^()]{1,20}\)|\[(?!\d+\])[^\[\]]{1,20}\])$", "", name)
        if name.endswith((")", "]"))
        else name
    )


@lru_cache(maxsize=1024)
def as_stored(names: tuple[str, ...], tags: tuple[str, ...]) -> tuple[str, ...]:
    """The names as the feed spells them. Letter case does not matter, nor do units that tell no two tags apart.

    >>> as_stored(("ti104", "flow", "typo"), ("TI104 [°C]", "flow [t/h]", "flow [m3/h]"))
    ('TI104 [°C]', 'flow', 'typo')
    """
    bare = [without_units(tag).casefold() for tag in tags]
    counts = Counter(bare)
    spellings = {key: tag for key, tag in zip(bare, tags, strict=True) if counts[key] == 1}
    spellings |= {tag.casefold(): tag for tag in tags}
    exact = set(tags)
    return tuple(name if name in exact else spellings.get(name.casefold(), name) for name in names)
