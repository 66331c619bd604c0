"""Recognise the mixing models and distances that have a compiled implementation."""

from typing import NamedTuple

from vqbench.search.factors import is_quadratic
from vqbench.search.problem import SearchProblem
from vqbench.search.protocols import Distance, Mixing

COMPILED_EXPONENTS = (0, 0.5, 1, 2)
MAX_CANDIDATE_COUNT = 1 << 20  # of both sources: the tree search has 21 bits for a row index
MAX_LOG_MAGNITUDE = 150  # the power of a candidate plus an offset is then finite in float64


class CostFormula(NamedTuple):
    """A cost that is a sum of one term for each dimension."""

    sums_powers: bool  # the mixture is the power sum of the candidates; otherwise their maximum
    exponent: float  # of a power sum: values are magnitude ** exponent, or the log magnitude if 0
    is_itakura_saito: bool  # if neither this nor `is_gaussian`, the term is a squared error
    has_carried: bool  # the second half of a vector is copied from the candidate with more level
    is_gaussian: bool  # the carried half holds variances, and the term is -log N(x; m, variance)


def find_cost_formula(
    mixing: Mixing, distance: Distance, *, has_offsets: bool
) -> CostFormula | None:
    """Return the formula that the components declare, or None if it has no compiled form."""
    level_mixing = getattr(mixing, "level_mixing", None) or mixing
    structure = getattr(level_mixing, "structure", None)
    formula = CostFormula(
        sums_powers=structure == "power-sum",
        exponent=float(getattr(level_mixing, "exponent", 1) if structure == "power-sum" else 1),
        is_itakura_saito=getattr(distance, "structure", None) == "itakura-saito",
        has_carried=level_mixing is not mixing,
        is_gaussian=getattr(distance, "structure", None) == "gaussian",
    )
    if structure not in ("maximum", "power-sum") or formula.exponent not in COMPILED_EXPONENTS:
        return None
    if has_offsets and (formula.has_carried or (formula.sums_powers and formula.exponent != 0)):
        return None
    if formula.is_gaussian:
        return formula if formula.has_carried and not formula.sums_powers else None
    if formula.is_itakura_saito:
        return None if has_offsets or formula.has_carried or formula.exponent == 0 else formula
    return formula if is_quadratic(distance) else None


def is_in_domain(formula: CostFormula, problem: SearchProblem) -> bool:
    """Return whether the problem's values meet the assumptions of the formula's bounds."""
    dims = problem.frames.shape[1]
    if len(problem.first) + len(problem.second) > MAX_CANDIDATE_COUNT:
        return False
    if formula.is_gaussian:
        return problem.weights is None and all(
            codebook.shape[1] == 2 * dims and codebook[:, dims:].min() > 0
            for codebook in (problem.first, problem.second)
        )
    if problem.first.shape[1] != dims or problem.second.shape[1] != dims:
        return False
    level_count = dims // 2 if formula.has_carried else dims
    lowest_level = min(problem.first[:, :level_count].min(), problem.second[:, :level_count].min())
    if formula.is_itakura_saito:
        return bool(lowest_level > 0 and problem.frames.min() > 0 and problem.weights is None)
    if formula.sums_powers and formula.exponent == 0:
        arrays = (problem.first, problem.second, problem.offsets)
        return all(array is None or abs(array).max() < MAX_LOG_MAGNITUDE for array in arrays)
    return bool(lowest_level >= 0 or not formula.sums_powers)
