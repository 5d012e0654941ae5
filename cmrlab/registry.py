"""The built-in terms by name: whatever `cmrlab.losses` and `cmrlab.penalties` export.

The commands, saved certificates, the hypothesis strategies and the conformance tests read this.
"""

from cmrlab import losses, penalties
from cmrlab.model.terms.built_in import BuiltIn

LOSSES: dict[str, type[BuiltIn]] = {name: getattr(losses, name) for name in losses.__all__}
PENALTIES: dict[str, type[BuiltIn]] = {name: getattr(penalties, name) for name in penalties.__all__}
TERMS = LOSSES | PENALTIES
