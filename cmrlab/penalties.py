"""The built-in penalties g, each a function of B. The problem multiplies them by lam."""

from cmrlab.model.terms.groups import Groups
from cmrlab.model.terms.nuclear import Nuclear
from cmrlab.model.terms.penalties import ElasticNet, Rows, SparseGroup

__all__ = ["Rows", "Groups", "SparseGroup", "ElasticNet", "Nuclear"]  # noqa: RUF022 (the usual first)
