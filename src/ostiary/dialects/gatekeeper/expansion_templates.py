"""Reads ExpansionTemplates, and finds the chains in which one expands what another generated."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple, TypeAlias

from ostiary.dialects.gatekeeper.matching import apply_to_warnings, check_name_length
from ostiary.dialects.salvage import attempt
from ostiary.dialects.units import EXPANSION_GROUP, Unit
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.ir.match import Kind
from ostiary.ir.policy import Policy, Triggers
from ostiary.model.result import Wording
from ostiary.model.wildcard import has_wildcard


class ExpansionTemplate(NamedTuple):
    name: str
    applies_to: tuple[Kind, ...]
    source: tuple[str, ...]
    generates: Kind
    action: str  # takes the place of a constraint's own, unless it is empty


Chain: TypeAlias = tuple[ExpansionTemplate, ...]


def compile_expansion_template(unit: Unit) -> Policy:
    """It enforces nothing itself: each constraint gets rules for the workloads that it expands."""
    document = unit.document
    template, spec = _read(document), Field.root(document)["spec"]
    others = [each for each in _readable(unit.expanders) if each.name != template.name]
    if _is_in_a_cycle(template, others):
        raise spec["generatedGVK"].error(
            f"forms an expansion cycle: its {template.generates.kind} leads back to a kind that it applies to"
        )
    return Policy(
        unit.ref,
        (),
        Wording.CONSTRAINT,
        triggers=Triggers(admission=False, background=False),
        warnings=tuple(apply_to_warnings(spec["applyTo"])),
        origin=document.origin(),
    )


def usable_templates(documents: Iterable[Document]) -> list[ExpansionTemplate]:
    """Any other is a broken policy, which answers for the workloads that it names."""
    templates = _readable(documents)
    return [each for each in templates if not _is_in_a_cycle(each, templates)]


def chains_to(chain: Chain, templates: Sequence[ExpansionTemplate]) -> Iterator[Chain]:
    """This chain, and each longer one that ends with it."""
    yield chain
    for earlier in templates:
        if earlier.generates in chain[0].applies_to:
            yield from chains_to((earlier, *chain), templates)


def _readable(documents: Iterable[Document]) -> list[ExpansionTemplate]:
    def read(document: Document) -> ExpansionTemplate | None:
        return attempt(lambda: _read(document), None)

    return list(filter(None, (read(each) for each in documents if each.group == EXPANSION_GROUP)))


def _read(document: Document) -> ExpansionTemplate:
    spec = Field.root(document).only("apiVersion", "kind", "metadata", "spec", "status")["spec"].required()
    spec.only("applyTo", "templateSource", "generatedGVK", "enforcementAction")
    check_name_length(document)
    source = tuple(spec["templateSource"].required().text().split("."))
    if not all(source):
        raise spec["templateSource"].error("must be field names with dots between them, as in spec.template")
    generated = spec["generatedGVK"].required().only("group", "version", "kind")
    return ExpansionTemplate(
        document.name,
        tuple(dict.fromkeys(kind for item in spec["applyTo"].required() for kind in _kinds(item))),
        source,
        Kind(generated["group"].text(), *(generated[key].required().text() for key in ("version", "kind"))),
        spec["enforcementAction"].choice(("deny", "warn", "dryrun"))
        if spec["enforcementAction"].text()
        else "",
    )


def _kinds(item: Field) -> Iterator[Kind]:
    keys = ("groups", "versions", "kinds")
    listed = product(*(item.only(*keys)[key].required().texts() for key in keys))
    return (Kind(*names) for names in listed if not has_wildcard("".join(names)))


def _is_in_a_cycle(template: ExpansionTemplate, others: Sequence[ExpansionTemplate]) -> bool:
    reached, pending = set(), [template.generates]
    while pending:
        if (kind := pending.pop()) not in reached:
            reached.add(kind)
            pending += [each.generates for each in others if kind in each.applies_to]
    return not reached.isdisjoint(template.applies_to)
