"""The search for the response that best explains the labels."""

from typing import NamedTuple

import numpy as np

from trimtab.base.evolving import replace
from trimtab.delays.bands import FIXED_EDGES
from trimtab.delays.evidence import LabelledBands, news
from trimtab.delays.response import Response, between

_PROOF = 6.0
"""How much likelier than any response without one a dead time must be, as a logarithm."""
_PROOF_PER_LABEL, _PROOF_PER_DENSE_LABEL = 0.02, 0.15
"""Labels are never as independent as the likelihood assumes, so the bar rises with their number."""
_CLASS_SHARE = 2 / 3
"""A line explains at most about half of a class, so dense class labels could never reach the whole bar."""
_KEPT_PROOF = 0.5
"""The share of the proof that a dead time needs in order to stay."""
_BRIEF = 7
"""A response without a dead time counts as immediate unless its mean lag is longer than this."""
_INERTIA = 1.5
_MOST_TAGS = 24
_CHOOSING = 0.7
_DRIFT = 0.6

_PROMPT = (Response(), Response(0, 4), Response(0, 10), *(Response(0, width, True) for width in (3, 8, 20, 50, 120)))
_FIXED = tuple(map(between, FIXED_EDGES[1:], FIXED_EDGES[2:]))
_DELAYED = (*_FIXED, *map(between, FIXED_EDGES[2::2], FIXED_EDGES[5::2]))


class Finding(NamedTuple):
    response: Response
    focus: Response
    """The likeliest response with a dead time, proven or not. It is worth a closer look."""
    promising: bool = False
    """Whether the focus is likelier than the response, though not yet proven."""


def likeliest(sample: LabelledBands, standing: Finding, dense: bool, classes: bool = False) -> Finding:
    """Try every band, then the surroundings of the best. What stands is replaced only by something clearly better."""
    tags, sample = sample.bands.shape[2], _ranked(sample)
    # Choosing a few tags out of many is itself a way to fit the labels.
    used = np.arange(1, sample.bands.shape[2] + 1)
    prices = _CHOOSING * np.log((tags + 1 - used) / used).cumsum()
    costs: dict[tuple[int, int, bool], float] = {}

    def best(candidates: tuple[Response, ...], delayed: bool) -> tuple[Response, float]:
        if new := list({item.key: item for item in candidates if item.key not in costs}.values()):
            costs.update(zip((item.key for item in new), sample.costs(new, prices).tolist(), strict=True))
        ranked = {
            key: cost - _INERTIA * (key == standing.response.key)
            for key, cost in costs.items()
            if bool(key[0]) == delayed
        }
        key = min(ranked, key=ranked.__getitem__)
        return Response(*key), ranked[key]

    focus, cost = best((*_PROMPT, *_DELAYED, standing.response, standing.focus), delayed=True)
    prompt, prompt_cost = best((), delayed=False)
    if cost < prompt_cost:
        for step in (1.0, 0.5):
            focus, cost = best(_around(focus, step), delayed=True)
        prompt, prompt_cost = best((), delayed=False)
    per_label = _PROOF_PER_DENSE_LABEL * (_CLASS_SHARE if classes else 1) if dense else _PROOF_PER_LABEL
    proof = _PROOF + per_label * len(sample.targets)
    # Among many tags and lags some always fit by chance, so a response must also be far better than no readings.
    chance = sample.cost_without_readings() - 2 * proof
    if cost < min(prompt_cost - proof * (_KEPT_PROOF if standing.response.delay else 1), chance):
        return Finding(focus, focus)
    if standing.response.delay and prompt_cost >= chance:
        # Nothing explains the labels just now, which is no evidence against what was proven.
        return Finding(standing.response, standing.response)
    brief = min(costs[item.key] for item in _PROMPT if item.centre <= _BRIEF)
    proven = prompt_cost < min(
        brief - (proof - _PROOF / 2) * (1 if standing.response.centre <= _BRIEF else _KEPT_PROOF), chance
    )
    return Finding(prompt if proven else Response(), focus, cost < min(prompt_cost - _PROOF / 2, chance + proof))


def _around(response: Response, step: float) -> tuple[Response, ...]:
    """Responses of both shapes whose mean lag and spread are near this one's."""
    spread = response.width * (2 if response.first_order else 1)
    found = []
    for width in (spread * 2**-step, spread, spread * 2**step):
        for centre in response.centre + max(spread * step / 4, 1) * np.array([-1, 0, 1]):
            even = between(max(centre - width / 2, 0), centre + width / 2)
            found += [even, Response(even.delay, max(round(even.width / 2), 1), True)]
    return tuple(found)


def _ranked(sample: LabelledBands) -> LabelledBands:
    """The sample with the tags that say most at any lag, best first. A search costs the square of their number."""
    means = sample.means((Response(), *_FIXED)).transpose(1, 0, 2)
    bands, targets = news(means, _DRIFT), news(sample.targets, _DRIFT)
    products = np.tensordot(targets / np.linalg.norm(targets, axis=0), bands, (0, 0))
    merits = (np.square(products).sum(axis=0) / (np.einsum("ijk,ijk->jk", bands, bands) + 1e-6)).max(axis=0)
    return replace(sample, bands=sample.bands[:, :, np.argsort(-merits, kind="stable")[:_MOST_TAGS]])
