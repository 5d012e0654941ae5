"""From many failures to a few findings: one for each distinct cause, the main one first."""

from collections.abc import Callable
from dataclasses import dataclass, field

from cmrlab.verification.verify import other_problems
from cmrlab.verification.verify.causes import Diagnosis
from cmrlab.verification.verify.diagnosis import Diagnoser
from cmrlab.verification.verify.domain import Domain
from cmrlab.verification.verify.families import ORDINARY
from cmrlab.verification.verify.probes import Probes
from cmrlab.verification.verify.repetition import Repetition
from cmrlab.verification.verify.shrink import shrink, size
from cmrlab.verification.verify.trial import Outcome, Trial, TrialRunner
from cmrlab.verification.verify.triggers import TRIGGERS

TRIES = 4  # ordinary failures that are examined for the main cause, the worst first
MIN_ERROR_SHARE = 0.1  # a smaller input must keep this share of the error to be a good example
CLEAR = 10  # a miss by less than this multiple of tol might not repeat on another machine


@dataclass(eq=False)
class Finding:
    """One cause. `trial` shows it, and `members` are the failures that are put down to it."""

    trial: Trial
    diagnosis: Diagnosis | None
    members: list[tuple[str, Trial]] = field(default_factory=list)  # each with its family

    @property
    def kind(self) -> str | None:
        return self.diagnosis and self.diagnosis.kind

    @property
    def is_main(self) -> bool:
        return any(family == ORDINARY for family, _ in self.members)

    def could_explain(self, trial: Trial) -> bool:
        """Whether this cause could account for a failure that has no diagnosis of its own."""
        trigger = TRIGGERS.get(self.kind or "")
        alike = trial.symptom == self.trial.symptom and (trigger is None or trigger.is_in(trial))
        return alike or self.shares_nan_origin(trial)

    def shares_nan_origin(self, trial: Trial) -> bool:
        """Whether both first made a NaN on the same line, which is then one fault."""
        unanswered = trial.B is None and trial.symptom == self.trial.symptom
        return (
            unanswered
            and trial.nan_origin is not None
            and trial.nan_origin == self.trial.nan_origin
        )


class FailureAnalysis:
    """Groups the failures on `verify`'s own problems by cause, and shrinks an example of each."""

    def __init__(self, runner: TrialRunner, domains: list[Domain], ordinary: list[Trial]) -> None:
        self.runner = runner
        unanswered = sum(trial.failed and trial.B is None for trial in ordinary)
        # If it cannot even answer an ordinary problem, symptoms tell no causes apart.
        self.works = unanswered <= len(ordinary) / 2
        self.diagnosers = {
            (p := domain.p): Diagnoser(
                Probes(runner, domain), [x for x in ordinary if x.problem.p == p]
            )
            for domain in domains
        }

    def findings(self, failures: list[tuple[str, Trial]]) -> list[Finding]:
        findings = self._main([trial for family, trial in failures if family == ORDINARY])
        main_error = next((x for x in findings if x.trial.outcome is Outcome.WRONG), None)
        unexplained = []
        for family, trial in failures:
            if family == ORDINARY or not (diagnosis := self._diagnosis(trial, main_error)):
                unexplained.append((family, trial))
                continue
            same = (x for x in findings if x.kind == diagnosis.kind or x.shares_nan_origin(trial))
            if (finding := next(same, None)) is None:
                findings.append(finding := Finding(trial, diagnosis))
            finding.members.append((family, trial))
        for family, trial in unexplained:
            finding = _finding_for(trial, findings) if self.works else findings[0]
            finding.members.append((family, trial))
        for finding in findings:
            finding.members.sort(key=failures.index)
            finding.trial = self._smallest(finding)
        findings = _after_repetition(findings, lambda x: Repetition(self.runner, self._domain(x)))
        for x in findings:
            if x.kind == "intermittent":  # then nothing about the input needs to be kept
                x.trial = shrink(x.trial, lambda _: True, self.runner, self._domain(x.trial))
        return findings

    def _diagnosis(self, trial: Trial, main_error: Finding | None) -> Diagnosis | None:
        """A cause that differs from the main error, which makes nearly every answer wrong."""
        if main_error is None or trial.outcome is not Outcome.WRONG:
            return self._diagnoser(trial).diagnose(trial)
        if main_error.kind in (None, "unconverged"):
            return self._diagnoser(trial).diagnose_separable(trial)
        return None  # it solves another problem, which may differ from ours by any amount here

    def _main(self, ordinary: list[Trial]) -> list[Finding]:
        findings = []
        for symptom in dict.fromkeys(trial.symptom for trial in ordinary):
            worst = sorted((x for x in ordinary if x.symptom == symptom), key=lambda x: -x.error)
            examined = (Finding(x, self._diagnoser(x).diagnose(x)) for x in worst[:TRIES])
            findings.append(next((x for x in examined if x.diagnosis), Finding(worst[0], None)))
        kinds = [x.kind or (x if self.works else None) for x in findings]
        return [x for place, x in enumerate(findings) if kinds[place] not in kinds[:place]]

    def _smallest(self, finding: Finding) -> Trial:
        first, diagnoser = finding.trial, self._diagnoser(finding.trial)
        # A tiny input is what we are after. Any other new trigger might fail for its own reasons.
        absent = [x for kind, x in TRIGGERS.items() if kind != "tiny input" and not x.is_in(first)]
        worst = max(x.error for _, x in finding.members if x.symptom == first.symptom)
        least_error = max(
            MIN_ERROR_SHARE * min(first.error, MIN_ERROR_SHARE),
            min(worst / 2, CLEAR * diagnoser.tol),
        )

        def shows_cause(trial: Trial) -> bool:
            if trial.symptom != first.symptom or (first.warnings and not trial.warnings):
                return False
            if trial.problem.p != first.problem.p or any(x.is_in(trial) for x in absent):
                return False
            if trial.error < least_error:
                return False
            if finding.diagnosis:
                diagnosis = diagnoser.diagnose(trial)
                return diagnosis is not None and diagnosis.kind == finding.kind
            return not diagnoser.diagnose_separable(trial)

        rivals = [x for _, x in finding.members]
        if first.error >= least_error:
            rivals = [x for x in rivals if size(x) < size(first)]
        start = next(filter(shows_cause, sorted(rivals, key=size)), first)
        smallest = shrink(start, shows_cause, self.runner, self._domain(first))
        if finding.diagnosis:  # its figures, such as mu, must be those of the input that is shown
            finding.diagnosis = diagnoser.diagnose(smallest) or finding.diagnosis
        return smallest

    def _diagnoser(self, trial: Trial) -> Diagnoser:
        return self.diagnosers[trial.problem.p]

    def _domain(self, trial: Trial) -> Domain:
        return self._diagnoser(trial).probes.domain


def on_own_problems(runner: TrialRunner, family: str, trials: list[Trial]) -> list[Finding]:
    """Findings on the user's problems. They are not varied, as the solver may take no others."""
    findings: list[Finding] = []
    answered = [trial for trial in trials if trial.B is not None]
    for trial in sorted(trials, key=lambda x: x.problem.n * (x.problem.d + x.problem.m)):
        if trial.failed:
            _finding_for(trial, findings).members.append((family, trial))
    for finding in findings:
        if finding.trial.B is not None:
            other = other_problems.solved_by(answered, runner.tol)
            finding.diagnosis = other and other.diagnosis
    return _after_repetition(findings, lambda trial: Repetition(runner, None))


def _finding_for(trial: Trial, findings: list[Finding]) -> Finding:
    """The first finding that could be behind a failure. If there is none, one is added."""
    for finding in findings:
        if finding.could_explain(trial):
            return finding
    findings.append(Finding(trial, None))
    return findings[-1]


def _after_repetition(
    findings: list[Finding], repetition: Callable[[Trial], Repetition]
) -> list[Finding]:
    """Merge the findings into one if a failure does not repeat, but keep a steady main one."""
    for place, finding in enumerate(findings):
        if unsteady := repetition(finding.trial).examine(finding.trial):
            steady = [x for x in findings[:place] if x.is_main]
            members = [member for x in findings if x not in steady for member in x.members]
            return [*steady, Finding(*unsteady, members)]
    return findings
