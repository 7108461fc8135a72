"""A generate rule as a GeneratingPolicy."""

from collections.abc import Iterator

from ostiary.backends.cel.checks.kinds import plural_of
from ostiary.backends.cel.checks.loops import open_loop
from ostiary.backends.cel.expressions.lookups import resource_call
from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.text import code
from ostiary.backends.cel.text.code import TRUE, Code, literal, relate
from ostiary.backends.cel.text.layout import lay_out
from ostiary.backends.cel.unprintable import Unprintable, printing
from ostiary.ir.effects import Generate
from ostiary.ir.generation import Clone, CloneList, FromData
from ostiary.ir.match import Kind
from ostiary.ir.named_objects import SelectorTemplate
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.templates import fold, has_variables, parse_template
from ostiary.model.request import OPERATIONS
from ostiary.model.values import JsonObject
from ostiary.tools.migrating.writing.documents import PolicyDraft
from ostiary.tools.migrating.writing.gates import gates_of, operations_of
from ostiary.tools.migrating.writing.rules import RuleSource
from ostiary.tools.migrating.writing.specs import filled, switches, variables_of

_Member = tuple[tree.Node, tree.Node]


def write_generating(source: RuleSource, generate: Generate) -> Iterator[PolicyDraft]:
    parts = [part for part in generate.creators if isinstance(part, FromData | Clone | CloneList)]
    assert len(parts) == len(generate.creators)
    operations = operations_of(source, OPERATIONS)
    if not operations:
        return
    printer = source.printer(operations)
    conditions, guard = gates_of(source, printer, operations)
    entries = [_entry(printer, part, guard) for part in parts]
    clones = any(not isinstance(part, FromData) for part in parts)  # A classic policy leaves these behind.
    removes_data = generate.synchronize and not generate.orphan_on_policy_delete
    if clones and removes_data and any(isinstance(part, FromData) for part in parts):
        printer.note("what it makes from data now stays when the policy is deleted, as its clones do")
    evaluation = switches(
        synchronize=generate.synchronize or None,
        generateExisting=generate.for_existing or None,
        orphanDownstreamOnPolicyDelete=generate.orphan_on_policy_delete or clones or None,
    )
    if not source.rule.skip_background_requests:
        evaluation["skipBackgroundRequests"] = False
    annotations = source.annotations(printer)
    spec = {
        **source.settings(failure_policy=False),
        "evaluation": evaluation,
        "useServerSideApply": generate.server_side_apply,
        "matchConstraints": source.matched.constraints(operations),
        "matchConditions": conditions,
        "variables": variables_of(printer),
        "generate": entries,
        "auditAnnotations": annotations,
    }
    yield PolicyDraft("GeneratingPolicy", filled(spec))


def _entry(printer: Printer, part: FromData | Clone | CloneList, guard: Code) -> JsonObject:
    with printing(part.origin):
        if part.over:
            loop = open_loop(printer, part.over)
            applied = loop.every(code.branch(loop.admitted, _apply(loop.printer, part), TRUE))
        else:
            applied = _apply(printer, part)
    return {"expression": lay_out(code.branch(guard, applied, TRUE).text)}


def _apply(printer: Printer, part: FromData | Clone | CloneList) -> Code:
    namespace = printer.read(part.namespace if isinstance(part, CloneList) else part.named.namespace).code
    if isinstance(part, FromData):
        objects = code.list_of([printer.value(_described(part)).code])
    else:
        home = printer.read(part.source_namespace).code
        sources = _source(printer, part, home) if isinstance(part, Clone) else _listed(printer, part, home)
        objects = code.branch(relate(namespace, "==", home), code.NO_ITEMS, sources)
    return code.call("generator.Apply", *([] if printer.destination.confined else [namespace]), objects)


def _described(part: FromData) -> tree.Node:
    """The template of the whole object. The rule's own names go first, and in place of the data's."""
    named, data = part.named, _members(part.data.tree)
    metadata = next((_members(value) for key, value in data if key == tree.Literal("metadata")), [])
    own = _object({"name": named.name.tree, "namespace": named.namespace.tree}, metadata)
    return _object({"apiVersion": named.api_version.tree, "kind": named.kind.tree, "metadata": own}, data)


def _members(template: tree.Node) -> list[_Member]:
    match template:
        case tree.MapOf(keys, values):
            return list(zip(keys, values, strict=True))
        case tree.Literal(value) if isinstance(value or {}, dict):
            return [(tree.Literal(key), tree.Literal(each)) for key, each in (value or {}).items()]
    raise Unprintable("data or its metadata that is a single variable is not converted")


def _object(first: dict[str, tree.Node], rest: list[_Member]) -> tree.Node:
    taken = list(map(tree.Literal, first))
    members: list[_Member] = [
        (tree.Literal(key), value) for key, value in first.items() if value != tree.Literal("")
    ]
    members += [(key, value) for key, value in rest if key not in taken]
    return fold(tree.MapOf(tuple(key for key, _ in members), tuple(value for _, value in members)))


def _source(printer: Printer, clone: Clone, home: Code) -> Code:
    named = clone.named
    if clone.source_name.tree != named.name.tree:
        raise Unprintable("a clone under another name is not converted: generator.Apply keeps its source's")
    resource = _resource(printer, *(printer.read(each).constant for each in (named.api_version, named.kind)))
    return code.list_of([resource_call(printer, "Get", *resource, home, printer.read(named.name).code)])


def _listed(printer: Printer, clones: CloneList, home: Code) -> Code:
    labels = _labels(printer, clones.selector)
    lists = (
        resource_call(printer, "List", *_resource(printer, *kind), home, *labels) for kind in clones.kinds
    )
    return code.add(*(each.then(".items") for each in lists))


def _resource(printer: Printer, api_version: object, kind: object) -> tuple[Code, Code]:
    if not (isinstance(api_version, str) and isinstance(kind, str)) or has_variables([api_version, kind]):
        raise Unprintable("cloning a kind that variables name is not converted")
    return literal(api_version), literal(
        plural_of(printer.found, Kind(api_version.rpartition("/")[0], "*", kind))
    )


def _labels(printer: Printer, selector: SelectorTemplate) -> list[Code]:
    """The argument of `resource.List`, if the selector needs one."""
    requirements = selector.written.requirements
    labels = {
        each.key: each.values[0] for each in requirements if each.operator == "In" and len(each.values) == 1
    }
    if len(labels) < len(requirements):
        raise Unprintable(
            "of a cloneList's selector, only labels with one value and no wildcard are converted"
        )
    return [printer.value(parse_template(labels)).code] if labels else []
