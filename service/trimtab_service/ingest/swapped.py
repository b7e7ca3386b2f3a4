"""Whether a historian's export and a lab file were given in each other's place."""

from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError, Warnings
from trimtab.feed.clocks import times_of
from trimtab_service.ingest.batches import read_batch
from trimtab_service.ingest.data import Data
from trimtab_service.ingest.labels import read_every_label

SWAPPED = (
    "The two files seem to be swapped: the lab file looks like a historian's export, and the export like lab results."
)
_TIMES_DENSER = 3
# Packing and wordy lines can make a few results larger than many readings, but not by more than this.
_TIMES_LARGER = 10


def seem_swapped(export: Data, lab: Data, config: ModelConfig) -> bool:
    """They do if they read well the other way round, and the readings are then much more frequent than the samples.

    That is no proof, since daily averages may come with a sample for each shift, so nothing is refused for it.
    """
    if len(export) > _TIMES_LARGER * len(lab):
        return False
    try:
        readings = read_batch(lab, config, Warnings()).readings
        results = read_every_label(export, config, Warnings())
    except InputError:
        return False
    samples, analyses = {result.sampled_at for result in results}, {result.analysis for result in results}
    has_more_tags = len(readings.tags) > len(analyses) or any(result.sample_id for result in results)
    return has_more_tags and len(set(times_of(readings).tolist())) >= _TIMES_DENSER * len(samples) > 0
