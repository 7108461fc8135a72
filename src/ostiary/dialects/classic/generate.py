"""Reads a rule's `generate`."""

from collections.abc import Iterator

from ostiary.dialects.classic.expressions import fixed_text, read_template, read_text
from ostiary.dialects.classic.loops import LOOP_KEYS, read_loop
from ostiary.dialects.classic.targets import read_selector_template
from ostiary.dialects.classic.tenancy import refuse_other_namespace, tenant_of
from ostiary.documents.fields import Field
from ostiary.ir.effects import Access, Generate
from ostiary.ir.generation import Clone, CloneList, FromData
from ostiary.ir.loops import Iteration
from ostiary.ir.named_objects import ObjectName

_SOURCES = ("data", "clone", "cloneList")
_OBJECT_KEYS = ("apiVersion", "kind", "namespace", "name", "uid", *_SOURCES)
_SETTINGS = ("synchronize", "generateExisting", "orphanDownstreamOnPolicyDelete")


def generated_objects(generate: Field) -> list[Field]:
    """The parts of a `generate` that each describe objects."""
    return list(generate["foreach"]) or [generate]


def listed_kinds(clone_list: Field) -> Iterator[tuple[str, str]]:
    """The apiVersion and kind of each of a cloneList's kinds."""
    for item in clone_list["kinds"]:
        api_version, _, kind = item.required().text().rpartition("/")
        yield api_version or "v1", kind


def read_generate(spec: Field, generate: Field) -> Generate:
    generate.only(*_OBJECT_KEYS, *_SETTINGS, "foreach")
    if generate["foreach"].value and any(generate[key].value for key in _OBJECT_KEYS):
        raise generate.error("has foreach and also describes an object; move that into a foreach entry")
    looped = [
        _read_objects(item, read_loop(item.only(*LOOP_KEYS, *_OBJECT_KEYS))) for item in generate["foreach"]
    ]
    parts = generated_objects(generate)
    return Generate(
        tuple(looped or [_read_objects(generate, None)]),
        generate["synchronize"].flag(),
        generate["generateExisting"].flag(spec["generateExisting"].flag()),
        generate["orphanDownstreamOnPolicyDelete"].flag(),
        spec["useServerSideApply"].flag(),
        tuple(access for part in parts for access in _accesses(part, part)),
        tuple(
            access
            for part in parts
            for key in _SOURCES[1:]
            if part[key].value
            for access in _accesses(part, part[key])
        ),
    )


def _accesses(field: Field, place: Field) -> list[Access]:
    kinds = list(listed_kinds(field["cloneList"])) or [
        (fixed_text(field["apiVersion"]), fixed_text(field["kind"]))
    ]
    namespace = tenant_of(field) or fixed_text(place["namespace"])
    return [Access(api_version, kind, namespace, fixed_text(place["name"])) for api_version, kind in kinds]


def _read_objects(field: Field, over: Iteration | None) -> FromData | Clone | CloneList:
    given = [key for key in _SOURCES if field[key].value]
    if len(given) > 1:
        raise field.error(f"can have only one of {', '.join(_SOURCES)}, not {' and '.join(given)}")
    for place in (field, field["clone"], field["cloneList"]):
        refuse_other_namespace(place["namespace"])
    if given == ["cloneList"]:
        return _read_clone_list(field, over)
    api_version, kind, name = (read_text(field[key].required()) for key in ("apiVersion", "kind", "name"))
    named = ObjectName(api_version, kind, read_text(field["namespace"]), name)
    if given != ["clone"]:
        return FromData(over, named, read_template(field["data"]), field.origin)
    clone = field["clone"].only("namespace", "name")
    return Clone(
        over, named, read_text(clone["namespace"]), read_text(clone["name"].required()), field.origin
    )


def _read_clone_list(field: Field, over: Iteration | None) -> CloneList:
    for key in ("kind", "name"):
        if field[key].text():
            raise field[key].error("cannot be given with cloneList, whose copies keep their own; remove it")
    listing = field["cloneList"].only("namespace", "kinds", "selector")
    listing["kinds"].required()
    kinds, selector = tuple(listed_kinds(listing)), read_selector_template(listing["selector"])
    source_namespace, namespace = read_text(listing["namespace"]), read_text(field["namespace"])
    return CloneList(over, kinds, namespace, source_namespace, selector, field.origin)
