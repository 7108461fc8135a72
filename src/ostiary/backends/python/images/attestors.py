"""Counts the signers of an attestor set that pass."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from ostiary.backends.python.images.signers import compile_signer
from ostiary.ir.signers import AttestorSet, SignedBy
from ostiary.lang.image_checks import Unverified
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.image_demand import Signer, one_per_key

# One entry is several signers when it holds several keys.
_Signers: TypeAlias = Callable[[Scope], tuple[Signer, ...]]


class CompiledAttestorSet:
    def __init__(self, attestors: AttestorSet) -> None:
        self._count = attestors.count
        self._entries: list[tuple[str, _Signers | CompiledAttestorSet]] = [
            (each.label, _compile_signers(each))
            if isinstance(each, SignedBy)
            else ("", CompiledAttestorSet(each))
            for each in attestors.entries
        ]

    def check(self, scope: Scope, test: Callable[[Signer], None]) -> None:
        """Raise Unverified unless enough entries pass `test`. An error counts only if it could decide."""
        members = list(self._members(scope))
        needed = self._count or len(members)
        failures: list[str] = []
        errors: list[EvalError] = []
        for label, member in members:
            try:
                if isinstance(member, EvalError):
                    raise member.detached()
                member.check(scope, test) if isinstance(member, CompiledAttestorSet) else test(member)
                needed -= 1
            except Unverified as failure:
                failures.append(f"{label}: {failure}" if isinstance(member, Signer) else str(failure))
            except EvalError as error:
                errors.append(error.detached())
            if not needed:
                return
        if len(errors) >= needed or (errors and not failures):
            raise errors[0].detached()
        raise Unverified("; ".join(failures) or f"{self._count} attestors are required of {len(members)}")

    def _members(self, scope: Scope) -> "Iterator[tuple[str, Signer | CompiledAttestorSet | EvalError]]":
        for label, entry in self._entries:
            try:
                found = (entry,) if isinstance(entry, CompiledAttestorSet) else entry(scope)
                yield from ((label, each) for each in found)
            except EvalError as error:
                yield label, error.detached()


def _compile_signers(entry: SignedBy) -> _Signers:
    if not entry.computed:
        fixed = one_per_key(entry.signer)
        return lambda _: fixed
    signer = compile_signer(entry)
    return lambda scope: one_per_key(signer(scope))
