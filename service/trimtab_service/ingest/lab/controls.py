"""The lab's checks on itself, such as blanks and standards. They stand among the samples, but are none of the plant."""

import re
from collections.abc import Mapping

import numpy as np

from trimtab.base.arrays import Bools
from trimtab_service.ingest.columns import Column, distinct
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.names import keyword, tidy

_PHRASES = (
    r"(method|field|trip|lab|laboratory|reagent|instrument|equipment|solvent|rinse) blank|"
    r"(check|control|calibration|reference|qc) (standard|std)|(matrix|blank) spike|spiked sample|control sample|"
    r"qc sample|reference material|calibration (check|verification)|quality control sample"
)
# These are a control wherever they name a sample or its kind. In a comment, it takes a whole phrase.
_CONTROL = re.compile(
    rf"\b({_PHRASES}|blank[os]?|blanco|blk|blindwert|blindprobe|spike|calibrant|calibration|crm|lcs|ccv|ccb|icv|icb)\b"
)
_WHOLE_PHRASE = re.compile(rf"({_PHRASES})( \d+)?")
# A lab may also use these for its ordinary samples.
_PERHAPS_CONTROL = re.compile(r"(standard|std|control|ctrl|check|chk|reference|cal|qc|qa|qa qc|quality control)( .*)?")
_ROUTINE = re.compile(r"\b(routine|sample|unknown|process|production|product|regular|normal|plant)\b")
_KIND_COLUMN = re.compile(
    r"(sample|activity|qc|qa|qaqc|record|run|result)?(type|kind|category|purpose)(code)?|probenart"
)
_NAME_COLUMN = re.compile(
    r"(sample|lab|text|proben?|monster)(id|identifier|no|nr|number|nummer|code|name|description|point|location)?|"
    r"samplingpoint|location|site|stream"
)
_MARK_COLUMN = re.compile(r"(is)?(qc|qaqc|blank|control)(sample|flag)?")
_YES = frozenset({"y", "yes", "true", "1", "x"})


def controls(columns: Mapping[str, Column], size: int, context: Context) -> Bools:
    """Which lines are one. `columns` must not hold results, among which `blank` may be a class."""
    found = np.zeros(size, bool)
    for name, cells in columns.items():
        kinds, codes = distinct(cells)
        # BLANK01 and Blank-1 are both `blank 1`.
        texts = [" ".join(re.findall(r"[^\W\d_]+|\d+", tidy(str(kind or "")[:200]).casefold())) for kind in kinds]
        found |= np.array(_marks(keyword(name), texts, np.bincount(codes).tolist()), bool)[codes]
    context.warn("lab_control", "Blanks and check standards were left out.", int(found.sum()))
    return found


def _marks(column: str, texts: list[str], counts: list[int]) -> list[bool]:
    is_mark = bool(_MARK_COLUMN.fullmatch(column))
    if not (is_mark or _KIND_COLUMN.fullmatch(column) or _NAME_COLUMN.fullmatch(column)):
        return [bool(_WHOLE_PHRASE.fullmatch(text)) for text in texts]
    certain = [bool(_CONTROL.search(text)) for text in texts]
    perhaps = [bool(_PERHAPS_CONTROL.fullmatch(text)) or (is_mark and text in _YES) for text in texts]
    others = [at for at in range(len(texts)) if not certain[at] and not perhaps[at]]
    are_few = sum(count for count, mark in zip(counts, perhaps, strict=True) if mark) <= sum(
        counts[at] for at in others
    )
    stand_out = are_few or any(_ROUTINE.search(texts[at]) for at in others)
    return [sure or (maybe and stand_out) for sure, maybe in zip(certain, perhaps, strict=True)]
