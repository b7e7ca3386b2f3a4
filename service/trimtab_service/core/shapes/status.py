"""A model's status, as the API gives it."""

from typing import Annotated, NotRequired

from pydantic import JsonValue
from typing_extensions import TypedDict

from trimtab.base.adapter import Note
from trimtab.base.config import ModelConfig
from trimtab.labels.scores import Tally
from trimtab_service.core.shapes import Place, described_as, documented
from trimtab_service.core.shapes.plans import SettingChange, ShownPlan
from trimtab_service.storage.stats import Progress, Signed


@documented
class Scores(TypedDict):
    scored: int
    mae: NotRequired[float | None]
    rmse: NotRequired[float | None]
    coverage: NotRequired[float | None]
    accuracy: NotRequired[float | None]
    recall: NotRequired[dict[str, float] | None]
    confusion: NotRequired[dict[str, dict[str, int]] | None]
    """Counts, by actual class and then predicted class."""
    baselines: dict[str, float | None]


@documented
class Metrics(Scores):
    """Over all scored labels."""

    recent: Scores
    """Over the last 100."""
    latest: Scores
    """Over the last 20."""


class Shelved(Signed):
    until: str


@documented
class Attention(TypedDict):
    severity: str
    """notice, warning or critical."""
    code: str
    key: str
    """The same for as long as it stands. It names the warning that is acknowledged or shelved."""
    message: str
    action: str
    """What to do about it."""
    tag: NotRequired[str]
    since: NotRequired[str]
    acknowledged: NotRequired[Signed]
    shelved: NotRequired[Shelved]
    """Then it counts in `health` only as a notice."""


class Counts(TypedDict):
    rows: int
    labels: int
    learned: int
    quarantined: int
    failures: int
    corrections: int
    mechanisms: dict[str, int]


class ShownExclusion(TypedDict):
    id: int
    start: Place
    end: Place
    who: str
    when: str
    reason: str


@documented
class FeedFacts(TypedDict):
    name: str | None
    """Of the shared feed; null for a model with a feed of its own."""
    tags: list[str]
    timestamped: bool | None
    zoneless: bool
    """Its times came without a zone, and are shown as if they were UTC. Send further ones without a zone too."""
    first: Place
    last: Place
    spacing_seconds: float | None
    loading: Progress | None
    """How far a history has been sent, until it is whole."""
    running: bool
    frozen_tags: list[str]
    age_seconds: float | None
    stale_after_seconds: float
    label_age_seconds: float | None
    rows_since_label: int
    labels_overdue_after_rows: int


@documented
class ModelStatus(TypedDict):
    name: str
    config: Annotated[dict[str, JsonValue], described_as(ModelConfig)]
    version: int
    mode: str
    """warming_up, adapting, label_free, rebuilding, approval, frozen or not_running."""
    health: str
    """ok, notice, warning or critical."""
    attention: list[Attention]
    information: list[str]
    """What needs nobody, such as inputs unlike the training data."""
    frozen: bool
    proposed_version: int | None
    outdated: str | None
    """What the served version does not follow yet, after a rollback to before a retest or an exclusion."""
    last_change: int
    """Send it as `expect.last_change` with a change, which is then refused if somebody has made another since."""
    pending: int
    """Events that the worker has not examined."""
    progress: Progress | None
    """How far the model is through its feed's history, or through a rebuild."""
    waiting: dict[str, int]
    error: str | None
    counts: Counts
    metrics: Annotated[Tally, described_as(Metrics)]
    expected_error: float | None
    """The mean absolute error to expect now, or a classifier's share of wrong answers. It needs no new label."""
    bad_tags: dict[str, str]
    """What is wrong with each tag of the newest row."""
    dead_time_rows: int
    """The delay that the served version has found between the readings and the target; 0 for none."""
    feed: FeedFacts
    inputs: Note | None
    label_free: Note | None
    drift: Note | None
    challengers: list[str]
    exclusions: list[ShownExclusion]
    created_at: str
    message: NotRequired[str]
    """In the reply to a change: what was done, and anything that follows from it."""
    plan: NotRequired[ShownPlan]
    """In the reply to a change: the same in parts. A dry run gives the plan that the change would give."""
    served_config: NotRequired[Annotated[dict[str, JsonValue], described_as(ModelConfig)]]
    """The settings by which the served version answers, if they are not `config`. Not in the list of all models."""
    waiting_settings: NotRequired[list[SettingChange]]
    """How the two differ."""
