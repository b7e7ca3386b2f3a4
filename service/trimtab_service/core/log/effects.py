"""When what a change has a model learn comes to be served."""

from trimtab_service.core.log.locking import LockedModel
from trimtab_service.storage.records import Model


def waiting(model: Model) -> str:
    """Nothing for a model that adapts freely."""
    if not (model.version and model.held_back):
        return ""
    until = " and ".join(["resume"] * model.frozen + ["approve a newer one"] * bool(model.settings.approval))
    cause = "is frozen" if model.frozen else "needs approval"
    waits = f"The model {cause}, so this waits: version {model.version} goes on serving as it is until you {until}."
    if model.settings.approval == "gains":
        return f"{waits} While new settings wait, its bias does not follow the lab."
    return waits


def relearning(locked: LockedModel) -> list[str]:
    """By what the transaction has really logged."""
    model = locked.model
    if not (locked.log.redoes and model.version):
        return []
    return ["The model learns again from its history.", waiting(model) or "The result is served once it is ready."]
