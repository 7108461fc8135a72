"""Gives a constraint a rule for each way in which a workload expands to an object that it is about.

Such a rule matches the workload, so registration, routing and the scan need know nothing of expansion.
"""

import hashlib
from functools import lru_cache
from itertools import islice

import msgspec
from msgspec.structs import replace

from ostiary.dialects.gatekeeper.expansion_templates import (
    Chain,
    ExpansionTemplate,
    chains_to,
    usable_templates,
)
from ostiary.dialects.gatekeeper.matching import ACTIONS, WRITES, namespace_parts, takes_source
from ostiary.dialects.gatekeeper.mutators import read_edit, read_mutator_match
from ostiary.dialects.gatekeeper.widening import widened_match, widened_reach
from ostiary.dialects.units import MUTATIONS_GROUP, Unit
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.ir.bindings import Binding
from ostiary.ir.checks import Unusable
from ostiary.ir.effects import Validate
from ostiary.ir.expansion import Expansion, ExpansionStep, GeneratedMutation
from ostiary.ir.expressions import Constant
from ostiary.ir.match import AllOf, AnyOf, Kind, Match, Operations
from ostiary.ir.policy import Rule
from ostiary.ir.routing import may_match
from ostiary.model.errors import InputError
from ostiary.model.kinds import guess_plural
from ostiary.model.request import Route

ACTION_PROPERTY = "enforcementAction"  # of a result whose action an ExpansionTemplate has overridden

_MAX_CHAINS = 256
_MAX_DEPTH = 29  # Gatekeeper's


def implied_rules(unit: Unit, rule: Rule) -> tuple[Rule, ...]:
    """`rule` is the constraint's own, as it would be for original objects."""
    field = Field.root(unit.document)["spec"]["match"]
    if not unit.expanders or not takes_source(field, "Generated"):
        return ()
    steps = _steps(msgspec.json.encode([_essence(each) for each in unit.expanders]))
    templates = list(steps)
    ends = (each for each in templates if _may_be_about(rule.match, each.generates))
    chains = list(islice((chain for end in ends for chain in chains_to((end,), templates)), _MAX_CHAINS + 1))
    if len(chains) > _MAX_CHAINS or any(len(chain) > _MAX_DEPTH for chain in chains):
        raise field.error(
            f"ExpansionTemplates lead to its kinds in over {_MAX_CHAINS} ways, or by over {_MAX_DEPTH} steps; "
            "remove some"
        )
    # A generated object is in its workload's namespace.
    scope = (Operations(WRITES), *namespace_parts(field))
    return tuple(
        replace(
            _with_override(rule, chain),
            name="implied-by-" + "/".join(each.name for each in chain),
            match=AllOf((AnyOf(chain[0].applies_to), *scope)),
            generated_from=rule.name,
            expansion=Expansion(tuple(steps[each] for each in chain), rule.match),
        )
        for chain in chains
    )


def _with_override(rule: Rule, chain: Chain) -> Rule:
    if not (action := chain[-1].action):
        return rule
    assert isinstance(rule.effect, Validate)
    effect = replace(rule.effect, actions=ACTIONS[action])
    return replace(rule, effect=effect, properties=(Binding(ACTION_PROPERTY, Constant(action)),))


def _essence(document: Document) -> object:
    kept = {key: value for key, value in document.body.items() if key != "status"}
    return kept | {"metadata": {"name": document.name}}


@lru_cache(maxsize=2)
def _steps(expanders: bytes) -> dict[ExpansionTemplate, ExpansionStep]:
    """The cache lets all constraints share one reading of the templates and the mutators."""
    documents = sorted(map(Document, msgspec.json.decode(expanders)), key=lambda each: (each.kind, each.name))
    mutators = (each for each in documents if each.group == MUTATIONS_GROUP)
    mutations = [_mutation(each) for each in mutators if takes_source(widened_match(each), "Generated")]
    return {template: _step(template, mutations) for template in usable_templates(documents)}


def _mutation(mutator: Document) -> GeneratedMutation:
    name = f"{mutator.kind} {mutator.name}"
    try:
        edit = read_edit(mutator)
        return GeneratedMutation(name, read_mutator_match(Field.root(mutator)["spec"]), edit)
    except InputError as error:
        return GeneratedMutation(name, widened_reach(mutator), Unusable(str(error)))


def _step(template: ExpansionTemplate, mutations: list[GeneratedMutation]) -> ExpansionStep:
    kind = template.generates
    own = tuple(each for each in mutations if _may_be_about(each.match, kind))
    api_version = f"{kind.group}/{kind.version}".lstrip("/")
    digest = hashlib.sha256(msgspec.json.encode([template, own])).hexdigest()
    return ExpansionStep(template.name, template.source, api_version, kind.kind, own, digest)


def _may_be_about(match: Match, kind: Kind) -> bool:
    return any(
        may_match(
            match,
            Route(kind.group, kind.version, guess_plural(kind.kind), "", kind.kind, "CREATE", namespaced),
        )
        for namespaced in (True, False)
    )
