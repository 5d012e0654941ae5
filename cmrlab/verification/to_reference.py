"""The same model in the reference's own terms. Only names and settings cross; no formula does."""

import math
from typing import Any

import cmrlab_reference
from cmrlab.model.inputs import Array
from cmrlab.model.model import Model
from cmrlab.model.terms.built_in import BuiltIn
from cmrlab.model.terms.guarded import as_loss
from cmrlab.model.terms.term import TINY_STEP, Norm, Term


def reference_terms(model: Model) -> dict[str, Any]:
    """`loss=` and `penalty=` for `cmrlab_reference`."""
    return {
        "loss": _translated(model.loss),
        "penalty": _translated(model.penalty),
    }


def reference_model(model: Model) -> dict[str, Any]:
    """`reference_terms`, with `free=` and `observed=`."""
    return model.arguments | reference_terms(model)


def _translated(term: Term) -> Any:
    """A term that the reference does not have is given to it by its own formulas."""
    for module in cmrlab_reference.losses, cmrlab_reference.penalties:
        if isinstance(term, BuiltIn) and type(term).__name__ in module.__all__:
            return getattr(module, type(term).__name__)(**term.settings)

    def pull_in(A: Array) -> Array:
        return A if term.value(A) < math.inf else term.prox(A, TINY_STEP)

    formulas = term.expression, term.value, term.gauge, term.conjugate
    return cmrlab_reference.Custom(
        *formulas, isinstance(term, Norm), pull_in, as_loss(term).takes_mask
    )
