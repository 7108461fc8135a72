"""Which images a ledger is about, and where they are in an object."""

from collections.abc import Callable, Mapping
from functools import lru_cache

from ostiary.backends.python.expressions.cel import cel_program
from ostiary.ir.image_ledger import LEDGER, CoveredImages, ImageLedger
from ostiary.lang.cel.declarations import strings
from ostiary.lang.cel.libraries.kyverno.images import to_image
from ostiary.lang.cel.values import type_name
from ostiary.lang.image_checks import spellings, usual_name
from ostiary.lang.program import Program
from ostiary.lang.regex import searcher
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.image_reference import DOCKER_IO, ImageReference, parse_image, qualified
from ostiary.model.pod_controllers import POD_SPECS, pod_spec_of
from ostiary.model.values import Json, dig

_GROUPS = ("containers", "initContainers", "ephemeralContainers")


def coverage_test(ledger: ImageLedger) -> Callable[[Scope, str], bool]:
    """Neither a pinned digest nor a shorthand takes an image out of the policy."""
    patterns = [searcher(each) for each in ledger.patterns]
    tests = [cel_program(each) for each in ledger.tests]

    @lru_cache(maxsize=256)
    def fits_a_pattern(image: str, full: str) -> bool:
        forms = (*spellings(image), *spellings(full), *_spelled_out(full), *_spelled_out(usual_name(full)))
        return not (patterns or tests) or any(fits(form) for fits in patterns for form in forms)

    def covers(scope: Scope, image: str) -> bool:
        full = qualified(image)
        return fits_a_pattern(image, full) or any(
            _holds(test, scope, form)
            for test in tests
            for form in dict.fromkeys(spellings(image) + spellings(full))
        )

    return covers


class ImageFinder:
    def __init__(self, node: CoveredImages) -> None:
        self.extractors = {name: cel_program(each) for name, each in node.extractors.items()}

    def images(self, scope: Scope) -> dict[str, list[str]]:
        """By group, those that the policy is about."""
        spec, covers = pod_spec_of(scope["object"]), scope[LEDGER].covers
        found: dict[str, list[str]] = {}
        for group in _GROUPS:
            found[group] = covered = []
            for container in _containers(spec, group):
                if covers(container["image"]):
                    covered.append(container["image"])
        for name, program in self.extractors.items():
            listed = program.run(scope)
            if not isinstance(listed, list):
                raise EvalError(f"images.{name} must be a list of strings, not {type_name(listed)}")
            found[name] = [image for image in strings(listed) if covers(image)]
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

    def pinned(self, subject: Json, images: Mapping[str, list[str]], digests: Mapping[str, str]) -> Json:
        """An expression does not say where it found an image, so each equal string is taken for it."""
        custom = {each: digests[each] for name in self.extractors for each in images[name] if each in digests}
        if custom:
            subject = subject | {key: _replaced(subject[key], custom) for key in subject if key != "metadata"}
        path = POD_SPECS.get(str(subject.get("kind")))
        return _with_pinned_containers(subject, path, digests) if path else subject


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
    if parts is None or (parts.registry not in ("", DOCKER_IO) and parts.tag):
        return ()
    full = to_image(image)
    registry = parts.registry or DOCKER_IO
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
