"""The built-in terms by name: whatever `cmrlab.losses` and `cmrlab.penalties` export.

The commands, saved certificates, the hypothesis strategies and the conformance tests read this.
A new term must be written again in `cmrlab_reference` and in tests/exact.py, which judge it.
"""

from cmrlab import losses, penalties
from cmrlab.model.terms.built_in import BuiltIn

LOSSES: dict[str, type[BuiltIn]] = {name: getattr(losses, name) for name in losses.__all__}
PENALTIES: dict[str, type[BuiltIn]] = {name: getattr(penalties, name) for name in penalties.__all__}
TERMS = LOSSES | PENALTIES
