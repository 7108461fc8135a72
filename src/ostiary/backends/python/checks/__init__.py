"""Compiles each kind of check."""

from ostiary.backends.python.compiled import CompiledCheck
from ostiary.ir.assertions import Asserts
from ostiary.ir.checks import Check, Unusable
from ostiary.ir.image_ledger import AllVerified, HaveDigests, OpenLedger, ShareVerified
from ostiary.ir.image_requirements import ImagesMeet
from ostiary.ir.judgements import Deny, ForEach, Matches, PodSecurity
from ostiary.ir.signed_manifests import MatchesSigned
from ostiary.ir.validations import Holds, Violations
from ostiary.lang.program import failing
from ostiary.model.errors import EvalError


def compile_check(check: Check) -> CompiledCheck:
    match check:
        case Unusable():
            error = EvalError(f"the policy does not compile: {check.problem}")
            return CompiledCheck(failing(error), lambda _scope, _value: ())
        case Holds():
            from ostiary.backends.python.checks.holds import compile_holds

            return compile_holds(check)
        case Violations():
            from ostiary.backends.python.checks.rego import compile_violations

            return compile_violations(check)
        case Matches() | Deny() | ForEach():
            from ostiary.backends.python.checks.judgements import compile_judgement

            return compile_judgement(check)
        case Asserts():
            from ostiary.backends.python.assertions import compile_asserts

            return compile_asserts(check)
        case PodSecurity():
            from ostiary.backends.python.checks.pod_security import compile_pod_security

            return compile_pod_security(check)
        case ImagesMeet():
            from ostiary.backends.python.images.objects import compile_images_meet

            return compile_images_meet(check)
        case MatchesSigned():
            from ostiary.backends.python.checks.signed_manifests import compile_matches_signed

            return compile_matches_signed(check)
        case OpenLedger() | HaveDigests() | ShareVerified() | AllVerified():
            from ostiary.backends.python.images.ledger import compile_ledger_check

            return compile_ledger_check(check)
