"""The contracts of methods, scores, corpora and reproductions."""

from functools import partial
from typing import Any

import numpy as np

from vqbench.arrays import Model
from vqbench.config import load_experiments
from vqbench.errors import Unscorable
from vqbench.methods import invocation
from vqbench.protocols import CombinesModels, RanksModels, get_max_sources, get_minimum_seconds
from vqbench.references import HasOptionalDependency, References
from vqbench.testing.assertions import call_checked, require, require_aligned
from vqbench.testing.signals import RATE, create_sources, create_trainings


def train_models(method: Any, source_count: int = 2) -> list[Model]:
    """Train and check one model per synthetic speaker. An untrained method has none."""
    if not invocation.is_trainable(method):
        return []
    trainings = create_trainings(source_count, get_minimum_seconds(method))
    if invocation.is_jointly_trained(method):
        fit_joint = partial(invocation.fit_joint_models, method)
        return list(call_checked("fit_joint", fit_joint, trainings))
    first_model = call_checked("fit", partial(invocation.fit_model, method), trainings[0])
    return [first_model, *(invocation.fit_model(method, training) for training in trainings[1:])]


def check_separation(method: Any, models: list[Model], source_count: int = 2) -> None:
    """Check the estimates of a mixture that includes digital silence."""
    sources = create_sources(source_count, seconds=1)
    sources[:, 3000:4500] = 0
    mixture = invocation.build_method_input(method, sources, RATE, 0)
    separate = partial(invocation.separate_mixture, method)
    estimates = call_checked("separate", separate, mixture, models)
    for estimate, source in zip(estimates, sources, strict=True):
        require_aligned("An estimate", estimate, source)


def check_method(method: Any) -> None:
    models = train_models(method)
    check_separation(method, models)
    if (get_max_sources(method) or 3) > 2:
        check_separation(method, train_models(method, 3), 3)
    if not models or invocation.is_jointly_trained(method):
        return
    if isinstance(method, RanksModels):
        mixture = invocation.build_method_input(method, create_sources(2, seconds=1), RATE, 0)
        ranking = call_checked("rank_models", method.rank_models, mixture, [*models, models[0]])
        require(sorted(ranking) == [0, 1, 2], f"rank_models returned {ranking} for 3 candidates.")
    if isinstance(method, CombinesModels):
        model = invocation.validate_model(method.combine_models(models, RATE, 0), "combine_models")
        mixture = invocation.build_method_input(method, create_sources(2, seconds=0.3), RATE, 0)
        invocation.separate_mixture(method, mixture, [models[0], model])


def check_score(score: Any) -> None:
    # The synthetic speakers say no words, so a score that needs transcripts cannot be checked.
    is_unavailable = isinstance(score, HasOptionalDependency) and score.unavailable()
    if is_unavailable or getattr(score, "needs_transcripts", False):
        return
    sources = create_sources(2, seconds=2, rate=2 * RATE)
    references = References(sources, sources.sum(axis=0), 2 * RATE)
    error = sources[1] + np.random.default_rng(0).normal(0, 0.02, sources.shape[1])
    better, worse = (
        _list_values(call_checked("The score", score, references, 0, sources[0] + level * error))
        for level in (0.03, 1)
    )
    columns = getattr(score, "columns", "")
    count = 1 if isinstance(columns, str) else len(columns)
    require(len(better) == count, f"It returns {len(better)} values, and has {count} columns.")
    higher_is_better = getattr(score, "higher_is_better", True)
    require(
        better[0] >= worse[0] if higher_is_better else better[0] <= worse[0],
        "It prefers the worse of two estimates. "
        f"Should higher_is_better be {not higher_is_better}?",
    )
    try:
        values = _list_values(score(references, 0, np.zeros(sources.shape[1])))
    except Unscorable:
        return
    require(np.isfinite(values).all(), "A silent estimate's score is not finite: raise Unscorable.")


def check_corpus(loader: Any) -> None:
    require(callable(getattr(loader, "load", None)), "A corpus has load(path).")


def check_reproduction(reproduction: Any) -> None:
    has_conclude = callable(getattr(reproduction, "conclude", None))
    require(has_conclude, "It has no conclude(results, directory).")
    load_experiments({}, getattr(reproduction, "experiment", None))


def _list_values(result: Any) -> list[float]:
    """Return a score's values as floats, with 0 for an undefined column."""
    return [0.0 if value is None else float(value) for value in np.ravel(result)]


CHECKS: dict[str, list[Any]] = {
    "method": [check_method],
    "score": [check_score],
    "corpus": [check_corpus],
    "reproduction": [check_reproduction],
}
