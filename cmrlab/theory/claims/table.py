"""Run every claim and every wrong variant on its cases, and lay out the result."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from cmrlab.display import Displayed, Table
from cmrlab.model import inputs
from cmrlab.theory.claims import admm, admm_runs, concentration, cone, error_bound, smoothing
from cmrlab.theory.claims.check import Case, Cases, Check, Claim, Wrong
from cmrlab.theory.claims.inequality import Inequality, Ruling

_DECLARED = [
    item
    for topic in (smoothing, admm, admm_runs, cone, error_bound, concentration)
    for item in vars(topic).values()
    if isinstance(item, Check)
]
CHECKS = {check.name: check for check in sorted(_DECLARED, key=lambda check: check.number)}


@dataclass(frozen=True, eq=False)
class Finding:
    """What became of a claim, or of a wrong variant of it, over its cases."""

    name: str
    results: tuple[Inequality, ...]

    @property
    def verdict(self) -> Ruling:
        """One broken case rejects. Vacuous cases count for nothing, in either direction."""
        seen = {result.verdict for result in self.results}
        ranked = Ruling.REJECTED, Ruling.INCONCLUSIVE, Ruling.HOLDS
        return next((verdict for verdict in ranked if verdict in seen), Ruling.VACUOUS)

    @property
    def evidence(self) -> str:
        """The first case that gave the verdict."""
        return next((repr(r) for r in self.results if r.verdict is self.verdict), "no cases")


@dataclass(frozen=True, eq=False)
class CheckResult:
    """One check, with a finding for each of its claims and each of their wrong variants."""

    check: Check
    claims: tuple[Finding, ...]
    wrong: tuple[Finding, ...]

    @property
    def verdict(self) -> Ruling:
        """It holds only if each of its claims does."""
        seen = {finding.verdict for finding in self.claims}
        ranked = Ruling.REJECTED, Ruling.INCONCLUSIVE, Ruling.VACUOUS, Ruling.HOLDS
        return next(verdict for verdict in ranked if verdict in seen)

    @property
    def tightness(self) -> float:
        """The nearest that a case came to a bound; NaN for a check made of identities."""
        ratios = [result.tightness for finding in self.claims for result in finding.results]
        return max((ratio for ratio in ratios if not math.isnan(ratio)), default=math.nan)

    @property
    def n_rejected(self) -> int:
        return sum(finding.verdict is Ruling.REJECTED for finding in self.wrong)


@dataclass(frozen=True, eq=False, repr=False)
class ClaimsReport(Displayed):
    """The result of `check_all`. It prints as a table, and `report["C17"]` is one row."""

    rows: tuple[CheckResult, ...]
    seed: int

    def __getitem__(self, name: str) -> CheckResult:
        return {row.check.name: row for row in self.rows}[name]

    @property
    def verdict(self) -> str:
        """ "failed" if a claim is rejected or a wrong variant holds; else "passed" or "open"."""
        surprises = {finding.verdict for _, finding in self._surprises()}
        if surprises & {Ruling.HOLDS, Ruling.REJECTED}:
            return "failed"
        return "open" if surprises or not self.rows else "passed"

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    def __bool__(self) -> bool:
        """So that `assert check_all()` cannot pass by accident."""
        return self.passed

    def blocks(self) -> Iterator[str | Table]:
        header = "", "claim", "equation", "holds", "tight", "wrong rejected"
        yield Table(header, [_cells(row) for row in self.rows], align="llllrr")
        yield (
            "tight: the ratio of the sides in the closest case, so 1 is attained; = is an identity."
        )
        if notes := [f"{label} {f.name}\n    {f.evidence}" for label, f in self._surprises()]:
            yield "\n".join(notes)
        holding = sum(row.verdict is Ruling.HOLDS for row in self.rows)
        rejected = sum(row.n_rejected for row in self.rows)
        variants = sum(len(row.wrong) for row in self.rows)
        yield (
            f"Verdict: {self.verdict}. {holding} of {len(self.rows)} checks hold, and "
            f"{rejected} of {variants} wrong variants are rejected (seed {self.seed})."
        )

    def _surprises(self) -> Iterator[tuple[str, Finding]]:
        for row in self.rows:
            name = row.check.name
            yield from ((name, f) for f in row.claims if f.verdict is not Ruling.HOLDS)
            label = f"{name}, wrong variant of"
            yield from ((label, f) for f in row.wrong if f.verdict is not Ruling.REJECTED)


def _cells(row: CheckResult) -> list[str]:
    check, words = row.check, {Ruling.HOLDS: "yes", Ruling.REJECTED: "NO"}
    results = [result for finding in row.claims for result in finding.results if not result.unmet]
    unmeasured = "=" if results and all(result.relation == "=" for result in results) else ""
    tight = unmeasured if math.isnan(row.tightness) else f"{row.tightness:.3g}"
    holds, rejected = words.get(row.verdict, row.verdict), f"{row.n_rejected} of {len(row.wrong)}"
    return [check.name, check.summary, check.equation, holds, tight, rejected]


def check_all(seed: int = 0, only: Iterable[str] | str | None = None) -> ClaimsReport:
    """Check the paper's claims and their wrong variants: all 28, or `only` those named, as "C17".

    The seed draws the random cases. Those that are tight or refute a variant are mostly fixed.
    """
    seed = inputs.as_count("seed", seed)
    names = list(CHECKS if only is None else [only] if isinstance(only, str) else only)
    for name in names:
        inputs.require_choice("each check", name, tuple(CHECKS))
    draw = cache(lambda cases: list(cases(seed)))  # claims that share cases share their solutions
    return ClaimsReport(tuple(_run(CHECKS[name], draw) for name in names), seed)


def _run(check: Check, draw: Callable[[Cases], list[Case]]) -> CheckResult:
    claims, wrong = [], []
    for claim in check.claims:
        cases = draw(claim.cases)
        results = tuple(claim.function(*case) for case in cases)
        claims.append(Finding(claim.function.__name__, results))
        for variant in claim.wrong:
            name = f"{claim.function.__name__}: {variant.says}"
            wrong.append(Finding(name, tuple(_until_rejected(claim, variant, cases))))
    return CheckResult(check, tuple(claims), tuple(wrong))


def _until_rejected(claim: Claim, variant: Wrong, cases: list[Case]) -> Iterator[Inequality]:
    for case in cases:
        yield (result := claim.function(*case, **variant.changes))
        if result.verdict is Ruling.REJECTED:
            return
