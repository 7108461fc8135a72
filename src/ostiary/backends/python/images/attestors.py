"""Fills in the signers of an attestor set, and counts those that pass."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

import msgspec

from ostiary.backends.python.expressions.templates import compile_text
from ostiary.ir.expressions import JmesPath
from ostiary.ir.image_requirements import AttestorSet, SignedBy
from ostiary.lang.image_checks import Unverified
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.image_demand import Signer, one_per_key
from ostiary.model.values import Json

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
    if not entry.templates:
        fixed = one_per_key(entry.signer)
        return lambda _: fixed
    fill = _filler(msgspec.to_builtins(entry.signer), entry.templates)
    return lambda scope: one_per_key(msgspec.convert(fill(scope), Signer))


def _filler(value: Json, templates: Mapping[str, JmesPath]) -> Callable[[Scope], Json]:
    if isinstance(value, dict):
        fields = {name: _filler(item, templates) for name, item in value.items()}
        return lambda scope: {name: fill(scope) for name, fill in fields.items()}
    if isinstance(value, list | tuple):
        items = [_filler(item, templates) for item in value]
        return lambda scope: [fill(scope) for fill in items]
    if value not in templates:
        return lambda _: value
    text = compile_text(templates[value])

    def filled(scope: Scope) -> str:
        # An empty subject, key or root would lift the restriction.
        if not (found := text(scope)):
            raise EvalError(f"{value.strip()} is empty in an attestor")
        return found

    return filled
