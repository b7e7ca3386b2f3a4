"""What a lab's status words mean. Whole words are listed, because `Approval pending` starts like `Approved`."""

import re
from functools import lru_cache

from trimtab.base.config import LabelsConfig

_FINAL = re.compile(
    r"f|final|finali[sz]ed|finished|a|approved|authori[sz]ed|released|complete|completed|valid|validated|verified|"
    r"reviewed|reported|published|accepted|confirmed|certified|closed|signed|signedoff|corrected|amended|revised|"
    r"retested|ok|good|done|pass|passed|fail|failed|(in|on|off|outof)spec|freigegeben|definitief|vrijgegeven|validé"
)
_EARLY = re.compile(
    r"p|i|u|raw|new|open|draft|prelim.*|provision.*|interim|entered|received|logged.*|incomplete|inprogress|"
    r"(un|not)(approved|authori[sz]ed|released|validated|verified|reviewed)|.*pending.*|awaiting.*|vorläufig|voorlopig"
)
_WITHDRAWN = re.compile(
    r"(cancel|reject|void|invalid|delet|withdraw|retract|recall|revok|rescind|discard|annul|storn|ungültig|afgekeurd).*"
    r"|x|bad"
)


@lru_cache(maxsize=1024)
def _word(status: str) -> str:
    return re.sub(r"[\W_]", "", status.casefold())


def is_final(status: str | None, labels: LabelsConfig) -> bool:
    """A result without a status is final: the lab has nothing else to say of it."""
    if status is None or not _word(status):
        return True
    if labels.accept is not None:
        return _word(status) in map(_word, labels.accept)
    return bool(_FINAL.fullmatch(_word(status)))


def is_early(status: str | None) -> bool:
    """Whether it names a stage before the final one. Any other word may take back a result that was final."""
    return status is not None and bool(_EARLY.fullmatch(_word(status)))


def is_withdrawn(status: str | None, labels: LabelsConfig) -> bool:
    return status is not None and bool(_WITHDRAWN.fullmatch(_word(status))) and not is_final(status, labels)
