"""Could the lab take fewer samples?"""

from functools import partial
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from trimtab.evaluation.sampling import USUAL_RISK
from trimtab_service.api.context import ModelName, Reader, json_response
from trimtab_service.core.preview.model_history import model_history
from trimtab_service.reports.sampling_words import DescribedStudy
from trimtab_service.worker.trial_steps import Trial, step_as_lines

router = APIRouter(prefix="/v1/models", tags=["Design"])
_RISK = "The share of the product that may lie beyond a limit in `spec`."
_DELAY = "How many rows late results come. By default, as late as they usually came to this model."


@router.get("/{name}/fewer-samples", response_model=DescribedStudy)
async def fewer_samples(
    name: ModelName,
    call: Reader,
    request: Request,
    risk: Annotated[float, Query(gt=0, lt=0.5, description=_RISK)] = USUAL_RISK,
    label_delay: Annotated[int | None, Query(ge=0, le=10**9, description=_DELAY)] = None,
) -> Response:
    """Backtests of the model's own history with one sample in 2, 3 and 5. It changes nothing, and may take minutes."""
    last: dict[str, Any] = {}
    with call.shared.capacity.trials.one():
        recording, config, usual_delay = await call.run(model_history, name)
        given = Trial(recording, config, late=usual_delay if label_delay is None else label_delay, risk=risk)
        with call.shared.jobs.running(partial(step_as_lines, "fewer-samples", given)) as job:
            while not await request.is_disconnected() and (line := await run_in_threadpool(job.receive)) is not None:
                last = orjson.loads(line) if line.strip() else last
    return json_response({key: value for key, value in last.items() if key != "type"})
