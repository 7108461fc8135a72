"""Which images an ImageValidatingPolicy is about, and where they are in an object."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache

from msgspec import Struct

from ostiary.dialects.admission.expressions import read_expression
from ostiary.dialects.policies.image_attestors import named_items
from ostiary.documents.fields import Field
from ostiary.lang.cel.declarations import strings
from ostiary.lang.cel.environment import Environment
from ostiary.lang.cel.libraries.kyverno.images import to_image
from ostiary.lang.cel.values import type_name
from ostiary.lang.image_checks import spellings, usual_name
from ostiary.lang.program import Program
from ostiary.lang.regex import searcher
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.image_reference import DEFAULT_REGISTRY, ImageReference, parse_image
from ostiary.model.pod_controllers import POD_SPECS, pod_spec_of
from ostiary.model.values import Json, dig

_GROUPS = ("containers", "initContainers", "ephemeralContainers")
_GLOB_TOKEN = re.compile(r"\\.|\[!?[^\]]+\]|.", re.DOTALL)


class Selection(Struct, frozen=True):
    extractors: Mapping[str, Program]
    globbed: Callable[[str], bool]
    expressions: tuple[Program, ...]

    def images(self, scope: Scope) -> dict[str, list[str]]:
        """By group, those that the policy is about."""
        spec = pod_spec_of(scope["object"])
        found: dict[str, list[str]] = {}
        for group in _GROUPS:
            found[group] = covered = []
            for container in _containers(spec, group):
                if self.covers(scope, container["image"]):
                    covered.append(container["image"])
        for name, program in self.extractors.items():
            listed = program.run(scope)
            if not isinstance(listed, list):
                raise EvalError(f"images.{name} must be a list of strings, not {type_name(listed)}")
            found[name] = [image for image in strings(listed) if self.covers(scope, image)]
        return found

    def was_there(self, scope: Scope, image: str) -> bool:
        """Tell whether the old object has an image too."""
        old = scope.context.request.old_object
        # An expression may reach the new object through a variable, so the text is looked for as well.
        if old is None or _replaced(old, {image: ""}) == old:
            return False
        try:
            return any(image in group for group in self.images(scope.child({"object": old})).values())
        except EvalError:
            return False

    def covers(self, scope: Scope, image: str) -> bool:
        """Neither a pinned digest nor a shorthand takes an image out of the policy."""
        return self.globbed(image) or any(
            _holds(program, scope, form) for program in self.expressions for form in spellings(image)
        )

    def pinned(self, subject: Json, images: Mapping[str, list[str]], digests: Mapping[str, str]) -> Json:
        """An expression does not say where it found an image, so each equal string is taken for it."""
        custom = {each: digests[each] for name in self.extractors for each in images[name] if each in digests}
        if custom:
            subject = subject | {key: _replaced(subject[key], custom) for key in subject if key != "metadata"}
        path = POD_SPECS.get(str(subject.get("kind")))
        return _with_pinned_containers(subject, path, digests) if path else subject


def read_selection(spec: Field, environment: Environment) -> Selection:
    extractors = {
        name: read_expression(item["expression"], environment, "list")
        for name, item in named_items(spec["images"], "expression")
    }
    about_one = Environment(frozenset({"ref", "image"}), environment.libraries)
    globs, expressions = [], []
    for item in spec["matchImageReferences"]:
        if bool(item.only("glob", "expression")["glob"].text()) == bool(item["expression"].text()):
            raise item.error("needs exactly one of glob and expression")
        if item["glob"].text():
            globs.append(_read_glob(item["glob"]))
        else:
            expressions.append(read_expression(item["expression"], about_one, "bool"))

    @lru_cache(maxsize=256)
    def globbed(image: str) -> bool:
        usual = usual_name(image)
        forms = (*spellings(image), *_spelled_out(image), *_spelled_out(usual))
        return not (globs or expressions) or any(test(form) for test in globs for form in forms)

    return Selection(extractors, globbed, tuple(expressions))


def _containers(spec: Json, group: str) -> list[Json]:
    listed = dig(spec, group)
    return (
        [each for each in listed if isinstance(dig(each, "image"), str)] if isinstance(listed, list) else []
    )


def _with_pinned_containers(value: Json, path: tuple[str, ...], digests: Mapping[str, str]) -> Json:
    if not isinstance(value, dict) or (path and path[0] not in value):
        return value
    if path:
        return value | {path[0]: _with_pinned_containers(value[path[0]], path[1:], digests)}
    return value | {
        group: [
            each | {"image": _replaced(each["image"], digests)} if dig(each, "image") else each
            for each in value[group]
        ]
        for group in _GROUPS
        if _containers(value, group)
    }


def _replaced(value: Json, digests: Mapping[str, str]) -> Json:
    if isinstance(value, dict):
        return {key: _replaced(item, digests) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, digests) for item in value]
    return f"{value}@{digests[value]}" if isinstance(value, str) and value in digests else value


def _spelled_out(image: str) -> tuple[str, ...]:
    parts = parse_image(image)
    if parts is None or (parts.registry not in ("", DEFAULT_REGISTRY) and parts.tag):
        return ()
    full = to_image(image)
    registry = parts.registry or DEFAULT_REGISTRY
    tag = parts.tag or "latest"
    return tuple(str(ImageReference(registry, name, tag)) for name in (parts.repository, full.repository))


def _holds(program: Program, scope: Scope, image: str) -> bool:
    names: dict[str, Json] = {"ref": image}
    if "image" in (program.reads or ()):
        parts = to_image(image)
        names["image"] = {key: getattr(parts, key) for key in ("registry", "repository", "tag", "digest")}
    value = program.run(scope.child(names))
    if not isinstance(value, bool):
        raise EvalError(f"matchImageReferences must give a bool, not {type_name(value)}")
    return value


def _read_glob(field: Field) -> Callable[[str], bool]:
    """Translate `*`, `?`, `[a-z]`, `[!a-z]` and `{a,b}`."""
    depth, parts = 0, []
    for token in _GLOB_TOKEN.findall(field.text()):
        if token in "{}," and (depth or token == "{"):
            depth += {"{": 1, "}": -1, ",": 0}[token]
            parts.append({"{": "(?:", "}": ")", ",": "|"}[token])
        elif len(token) > 2:
            parts.append("[^" + token[2:] if token[1] == "!" else token)
        else:
            parts.append({"*": ".*", "?": "."}.get(token) or re.escape(token[-1]))
    try:
        return searcher(f"(?s)^(?:{''.join(parts)})$")
    except EvalError:
        raise field.error("is not a glob; close its braces and brackets") from None
