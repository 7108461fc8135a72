"""Pins an object's images to their digests, and judges them by the requirements that cover them."""

from collections.abc import Sequence

from msgspec import Struct

from ostiary.analysis.walk import jmespath_nodes
from ostiary.backends.python.compiled import CompiledCheck, CompiledEdit
from ostiary.backends.python.images.requirements import CompiledCoverage, CompiledRequirement
from ostiary.backends.python.values.built_ins import CompiledExtractors
from ostiary.ir.image_requirements import ImagesMeet, PinDigests
from ostiary.lang import image_checks
from ostiary.lang.image_checks import Unverified
from ostiary.lang.jmespath import tree
from ostiary.lang.program import Clue, Program
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.image_reference import ImageReference, normalize_image
from ostiary.model.patch import apply_patch, split_pointer
from ostiary.model.result import Finding, Status
from ostiary.model.values import Json, JsonObject, dig


class _FoundImage(Struct, frozen=True):
    name: str  # with the shown registry and the default tag filled in
    parts: JsonObject
    unchanged: bool  # an update leaves it as it was


def compile_pin_digests(edit: PinDigests) -> CompiledEdit:
    extractors, coverages = CompiledExtractors(edit.extractors), list(map(CompiledCoverage, edit.covers))

    def pin(scope: Scope, subject: Json) -> Json:
        """An image that an update leaves alone stays as it is: a new digest would restart its container."""
        images = [
            each for each in _images(extractors, scope) if not (each.unchanged or "digest" in each.parts)
        ]
        for image in images:
            for coverage in coverages:
                if coverage.covers(scope, image.name) and not coverage.skips(scope, image.name):
                    digest = image_checks.pinned_digest(scope.context, image.name, coverage.access(scope))
                    if digest:
                        subject = _pinned(subject, image, digest)
                        break
        return subject

    return pin


def compile_images_meet(check: ImagesMeet) -> CompiledCheck:
    judge = _ImageJudge(check)
    test = Program(judge.judge, "verifyImages", None, judge.clues)
    return CompiledCheck(test, lambda _, found: found, check.origin)


class _ImageJudge:
    def __init__(self, check: ImagesMeet) -> None:
        self._extractors = CompiledExtractors(check.extractors)
        self._actions = check.actions
        # Those that only ask what others verified come last.
        in_order = sorted(check.requirements, key=lambda each: not each.verifies)
        self._requirements = list(map(CompiledRequirement, in_order))
        nodes = jmespath_nodes(check.requirements)
        self._has_variables = any(isinstance(node, tree.Variable) for node, _ in nodes)

    def judge(self, scope: Scope) -> Json:
        """Give True, or the findings."""
        faults: dict[Status, list[str]] = {}
        skipped, passed = [], False
        images = _images(self._extractors, scope)
        for compiled in self._requirements:
            requirement, coverage = compiled.requirement, compiled.coverage
            for image in images:
                if not coverage.covers(scope, image.name):
                    continue
                if coverage.skips(scope, image.name):
                    skipped.append(image.name)
                elif fault := self._fault(compiled, scope, image):
                    # The rule has the strictest action of its items.
                    status = fault.status if requirement.actions == self._actions else Status.WARN
                    faults.setdefault(status, []).append(fault.message)
                elif image.unchanged and (requirement.verifies or requirement.required):
                    skipped.append(image.name)
                else:
                    passed = True
        if faults:
            return [Finding(status, "; ".join(dict.fromkeys(texts))) for status, texts in faults.items()]
        if passed:
            return True
        return (
            [Finding(Status.SKIP, f"image skipped, skipped images: {' '.join(skipped)}")] if skipped else []
        )

    def clues(self, scope: Scope) -> Sequence[Clue]:
        found = self.judge(scope)
        return [] if found is True else [Clue("verifyImages", each.message) for each in found]

    def _fault(self, compiled: CompiledRequirement, scope: Scope, image: _FoundImage) -> Finding | None:
        context, name, requirement = scope.context, image.name, compiled.requirement
        try:
            if requirement.verifies and not image.unchanged:
                inner = scope.child({"image": image.parts}) if self._has_variables else scope
                compiled.check(inner, name, compiled.coverage.access(scope))
                if requirement.asks_for_a_signature:
                    image_checks.note_verified(context, name)
            if requirement.verify_digest and "digest" not in image.parts:
                if requirement.mutate_digest and not image.unchanged:
                    image_checks.explain_unpinned(context, name, compiled.coverage.access(scope))
                return Finding(Status.FAIL, f"missing digest for {name}")
        except Unverified as failure:
            return Finding(Status.FAIL, f"failed to verify image {name}: {failure}")
        except EvalError as error:
            return Finding(Status.ERROR, f"failed to verify image {name}: {error}")
        vouched = requirement.verifies or image.unchanged or not requirement.required
        return (
            None
            if vouched or image_checks.was_verified(context, name)
            else Finding(Status.FAIL, f"unverified image {name}")
        )


def _images(extractors: CompiledExtractors, scope: Scope) -> list[_FoundImage]:
    request = scope.context.request
    if request.object is None:
        return []
    old = request.old_object if request.route.operation == "UPDATE" else None
    found = []
    for group in extractors.find(scope, by_pointer=True).values():
        for pointer, parts in group.items():
            tag, digest = parts.get("tag", ""), parts.get("digest", "")
            name = str(ImageReference(parts.get("registry", ""), parts["path"], tag, digest))
            unchanged = old is not None and _at(old, pointer) == _at(request.object, pointer)
            found.append(_FoundImage(name, parts, unchanged))
    return found


def _pinned(subject: Json, image: _FoundImage, digest: str) -> Json:
    pointer = image.parts["jsonPointer"]
    written = _at(subject, pointer)
    # An extractor's jmesPath may have cut something off, which has to stay.
    name = image.name if str(normalize_image(written)) == image.name else written
    return apply_patch(subject, [{"op": "replace", "path": pointer, "value": f"{name}@{digest}"}])


def _at(value: Json, pointer: str) -> Json:
    for token in split_pointer(pointer):
        if isinstance(value, list):
            value = value[int(token)] if token.isdecimal() and int(token) < len(value) else None
        else:
            value = dig(value, token)
    return value
