"""What the service is measured against. Run with uvicorn; PEER_REDIS_URL names a Redis."""

import os
import pickle

import redis
from fastapi import FastAPI, Request
from pydantic import BaseModel
from river import forest

app = FastAPI()
store = redis.Redis.from_url(os.environ["PEER_REDIS_URL"])


class Batch(BaseModel):
    rows: list[dict[str, float | str]]


@app.post("/v1/models/typed/batches")
async def parse_typed(batch: Batch) -> int:
    return len(batch.rows)


@app.post("/v1/models/raw/batches")
async def parse_raw(request: Request) -> int:
    return len((await request.json())["rows"])


@app.post("/v1/models/river/batches")
def predict_with_river(batch: Batch) -> list[float]:
    """Load, predict, and learn and store if there are labels. Nothing is made durable."""
    stored = store.get("model")
    model = pickle.loads(stored) if stored else forest.ARFRegressor(seed=0)
    predictions, learned = [], False
    for row in batch.rows:
        del row["timestamp"]
        label = row.pop("target", None)
        predictions.append(model.predict_one(row))
        if label is not None:
            model.learn_one(row, label)
            learned = True
    if learned:
        store.set("model", pickle.dumps(model))
    return predictions
