"""Step sizes that follow from the data, so that no solver depends on the units of X and Y."""

from cmrlab.model.cache import once_for_all_lams
from cmrlab.model.norms import column_norms, divide
from cmrlab.model.problem import Problem


@once_for_all_lams
def default_prox_step(problem: Problem) -> float:
    """A default prox step for f: Σ‖R_k‖ / Σ‖U_k‖ at the start."""
    return float(divide(problem.start.norms.sum(), column_norms(problem.start.U).sum())) or 1.0


def coordinate_step(problem: Problem) -> float:
    """1/max ‖X_j‖₂², the gradient step for least squares that is safe along any one feature."""
    return 1 / (float(problem.column_norms.max()) ** 2 or 1.0)
