"""Verification of the structure that a mixing model and a distance declare.

The fast kernels rely on the declarations, so a false one would silently select wrong pairs. Every
search therefore tests them first, on a sample of its own vectors.
"""

from typing import Any

import numpy as np

from vqbench.arrays import Array
from vqbench.errors import PluginError
from vqbench.search.factors import has_factors, is_quadratic
from vqbench.search.problem import SearchProblem
from vqbench.search.protocols import Distance, Mixing

STRUCTURES = ("additive", "maximum", "power-sum")
SAMPLE_SIZE = 64
RELATIVE_TOLERANCE = 1e-6


def verify_declarations(problem: SearchProblem) -> None:
    """Raise PluginError if the mixing model or the distance violates its contract."""
    rng = np.random.default_rng(0)
    # A clipped function differs from its declaration only at extreme values, so include those.
    first, second = (
        np.vstack([rows[rng.integers(len(rows), size=SAMPLE_SIZE)], rows.max(0), rows.min(0)])
        for rows in (problem.first, problem.second)
    )
    mixed = _verify_mixing(problem.mixing, first.astype(float), second.astype(float))
    sample = problem.slice_frames(rng.integers(len(problem.frames), size=len(mixed)))
    _verify_distance(problem.distance, sample.frames.astype(float), mixed, sample.weights)


def _verify_mixing(mixing: Mixing, first: Array, second: Array) -> Array:
    """Verify the mixing model on two arrays (count, dims), and return their mixture."""
    name = _get_class_name(mixing, "mixing")
    mixed = np.asarray(mixing(first.copy(), second.copy()))
    if mixed.shape != first.shape:
        raise PluginError(f"{name} returned shape {mixed.shape} for inputs of {first.shape}.")
    if not np.isfinite(mixed).all():
        raise PluginError(f"{name} returned values that are not finite.")
    grid = np.asarray(mixing(first[:2, None].copy(), second[None, :3].copy()))
    if grid.shape != (2, 3, first.shape[1]) or not _is_close(grid[1, 1], mixed[1]):
        raise PluginError(f"{name} does not broadcast over leading axes.")
    structure = getattr(mixing, "structure", None)
    if structure is not None and structure not in STRUCTURES:
        raise PluginError(
            f"{name} declares the structure '{structure}': use one of {', '.join(STRUCTURES)}."
        )
    if structure and not _is_close(mixed, _mix_as_declared(mixing, first, second)):
        raise PluginError(f"{name} declares the structure '{structure}', but does not have it.")
    return mixed


def _mix_as_declared(mixing: Any, first: Array, second: Array) -> Array:
    if mixing.structure != "power-sum":
        return np.asarray((np.add if mixing.structure == "additive" else np.maximum)(first, second))
    if not mixing.exponent:
        return np.asarray(np.logaddexp(2 * first, 2 * second) / 2)
    power = 2 / mixing.exponent
    return np.asarray((first**power + second**power) ** (1 / power))


def _verify_distance(
    distance: Distance, frames: Array, mixed: Array, weights: Array | None
) -> None:
    name = _get_class_name(distance, "distance")
    weight_arguments = () if weights is None else (weights.astype(float),)
    costs = np.asarray(distance(frames.copy(), mixed.copy(), *weight_arguments))
    if costs.shape != frames.shape[:-1]:
        raise PluginError(f"{name} returned shape {costs.shape}, not {frames.shape[:-1]}.")
    if not np.isfinite(costs).all():
        raise PluginError(f"{name} returned values that are not finite.")
    if is_quadratic(distance):
        squares = (frames - mixed) ** 2 * (1 if weights is None else weights)
        if not _is_close(costs, squares.sum(axis=-1)):
            raise PluginError(f"{name} declares quadratic, but is not a weighted squared error.")
    elif has_factors(distance):
        terms = distance.factor_frames(frames) * distance.factor_mixed(mixed)
        tolerances = RELATIVE_TOLERANCE * np.abs(terms).sum(axis=-1)
        if not (np.abs(costs - terms.sum(axis=-1)) <= tolerances).all():
            raise PluginError(f"{name} declares factors, but their product is another distance.")


def _get_class_name(component: object, wrapped_attribute: str) -> str:
    """Return the name of the plugin's class, inside any adapters."""
    while hasattr(component, wrapped_attribute):
        component = getattr(component, wrapped_attribute)
    return type(component).__name__


def _is_close(actual: Array, expected: Array) -> bool:
    absolute_tolerance = 1e-9 * np.abs(expected).max()
    return bool(np.allclose(actual, expected, RELATIVE_TOLERANCE, absolute_tolerance))
