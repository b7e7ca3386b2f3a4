"""A lab's lines by what each column means, and the usual names of those columns."""

from dataclasses import dataclass, field
from datetime import tzinfo

from trimtab_service.ingest.columns import Column, Place
from trimtab_service.ingest.names import without_units

# Each list starts with the name that wins when a file has several.
_USUAL = {
    "sample_id": "sampleid samplenumber sampleno samplenr samplecode sample labid labnumber labno textid probennummer "
    "probenid probe monsternummer",
    "sample_point": "samplepoint samplingpoint samplelocation samplepointid samplesource location stream point "
    "probenahmestelle monsterpunt",
    "analysis": "analysis analysisname analysiscode test testname testcode analyse",
    "component": "component componentname analyte parameter parametername property determinand resultname",
    "sampled_at": "sampledat sampledatetime sampletimestamp sampledate sampleddate datesampled sampletime sampledtime "
    "timesampled sampledon sampled samplingtime samplingdate collectedat collected collectiondate collectiontime "
    "datecollected samplingdatetime sampleddatetime datetimesampled collectiondatetime takenat taken probenahme "
    "probenahmedatum",
    "result_at": "resultat resultdatetime resulttimestamp resultdate resulttime reportedat reporteddate datereported "
    "reporttime reportdate approvedat authorisedat authorizedat enteredon enteredat completedat datecompleted "
    "analysedat analyzedat analysisdate analysistime dateanalysed dateanalyzed reportdatetime reported "
    "approvaldate approveddate dateapproved releasedat releasedate",
    "value": "result resultvalue value reportedresult reportedvalue finalresult formattedentry entry labvalue "
    "labresult label ergebnis wert resultaat waarde",
    "status": "resultstatus teststatus status samplestatus approvalstatus validationstatus authorisationstatus "
    "authorizationstatus releasestatus labstatus resultstate state",
    "qualifier": "qualifier resultqualifier operator prefix flag",
    "units": "units unit uom resultunits einheit eenheid",
    "row": "row rownumber rowid",
}
USUAL = {role: tuple(words.split()) for role, words in _USUAL.items()}
Roles = dict[str, int]
"""The position of each role's column."""


@dataclass(frozen=True)
class LabTable:
    """A lab's lines, by what each column means."""

    roles: dict[str, Column]
    place: Place
    analyses: dict[str, Column] = field(default_factory=dict)
    """The results by analysis, where each has a column of its own and there is no `value`."""
    zones: dict[str, tzinfo | None] = field(default_factory=dict)
    """The zone that each time's heading states, by role."""
    qualifiers: dict[str, Column] = field(default_factory=dict)
    """By analysis, where each has a column of its own."""
    spare_times: dict[str, Column] = field(default_factory=dict)
    """Times without a role, by column name. One of them may say which retest is the latest."""
    units: str = ""
    """Those in the heading of the results."""


def units_of(heading: str) -> str:
    """`ppm` of `Sulfur (ppm)`."""
    return heading.removeprefix(without_units(heading)).strip()[1:-1].strip()
