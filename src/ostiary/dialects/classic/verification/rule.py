"""The effect of a `verifyImages` rule: pin the images that it is about, and judge them."""

from collections.abc import Sequence

from msgspec import Struct

from ostiary.backends.python.compiled import CompiledCheck as Check
from ostiary.backends.python.compiled import CompiledEdit as Step
from ostiary.dialects.classic.images import Extractors, images_in, read_extractors
from ostiary.dialects.classic.validate import read_overrides
from ostiary.dialects.classic.verification.requirements import Requirement, read_requirement
from ostiary.documents.fields import Field
from ostiary.ir.effects import Validate, VerifyImages
from ostiary.lang import image_checks
from ostiary.lang.image_checks import Unverified
from ostiary.lang.jmespath.functions.strings import normalize_image
from ostiary.lang.jmespath.templates import has_variables
from ostiary.lang.program import Clue, Program
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.image_demand import Access
from ostiary.model.patch import apply_patch, split_pointer
from ostiary.model.pod_controllers import pod_spec_of
from ostiary.model.result import Action, Finding, Status
from ostiary.model.values import Json, JsonObject, dig
from ostiary.model.wildcard import matches


class _Image(Struct, frozen=True):
    name: str  # with the default registry and tag filled in
    parts: JsonObject
    unchanged: bool  # an update leaves it as it was


class _Verification(Struct, frozen=True):
    requirements: tuple[Requirement, ...]
    extractors: Extractors
    actions: Action
    reads_image: bool

    def pin(self, scope: Scope, subject: Json) -> Json:
        """An image that an update leaves alone stays as it is: a new digest would restart its container."""
        images = [each for each in self._images(scope) if not (each.unchanged or "digest" in each.parts)]
        for image in images:
            for requirement in self.requirements:
                if (
                    requirement.mutate_digest
                    and _covers(requirement, scope, image)
                    and not _skips(requirement, scope, image)
                ):
                    digest = image_checks.pinned_digest(
                        scope.context, image.name, _access(requirement, scope)
                    )
                    if digest:
                        subject = _pinned(subject, image, digest)
                        break
        return subject

    def judge(self, scope: Scope) -> Json:
        """Give True, or the findings."""
        faults: dict[Status, list[str]] = {}
        skipped, passed = [], False
        images = self._images(scope)
        # Those that only ask what others verified come last.
        for requirement in sorted(self.requirements, key=lambda each: not each.verifies):
            for image in images:
                if not _covers(requirement, scope, image):
                    continue
                if _skips(requirement, scope, image):
                    skipped.append(image.name)
                elif fault := self._fault(requirement, scope, image):
                    # The rule has the strictest action of its items.
                    status = fault.status if requirement.actions == self.actions else Status.WARN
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

    def _fault(self, requirement: Requirement, scope: Scope, image: _Image) -> Finding | None:
        context, name = scope.context, image.name
        try:
            if requirement.verifies and not image.unchanged:
                inner = scope.child({"image": image.parts}) if self.reads_image else scope
                requirement.check(inner, name, _access(requirement, scope))
                image_checks.note_verified(context, name)
            if requirement.verify_digest and "digest" not in image.parts:
                if requirement.mutate_digest and not image.unchanged:
                    image_checks.explain_unpinned(context, name, _access(requirement, scope))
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

    def _images(self, scope: Scope) -> list[_Image]:
        request = scope.context.request
        if request.object is None:
            return []
        old = request.old_object if request.route.operation == "UPDATE" else None
        found = []
        for group in images_in(scope, self.extractors, by_pointer=True).values():
            for pointer, parts in group.items():
                tag, digest = parts.get("tag"), parts.get("digest")
                name = f"{parts['registry']}/{parts['path']}{f':{tag}' if tag else ''}{f'@{digest}' if digest else ''}"
                unchanged = old is not None and _at(old, pointer) == _at(request.object, pointer)
                found.append(_Image(name, parts, unchanged))
        return found


def read_verify_images(spec: Field, rule: Field) -> VerifyImages:
    field = rule["verifyImages"]
    requirements = tuple(read_requirement(spec, entry) for entry in field)
    denies = any(Action.DENY in each.actions for each in requirements)
    actions = Action.DENY if denies else requirements[0].actions
    verification = _Verification(
        requirements, read_extractors(rule["imageExtractors"]), actions, has_variables(field.value)
    )
    test = Program(verification.judge, "verifyImages", None, verification.clues)
    inherits = not any(entry["failureAction"].text() for entry in field)
    overrides = read_overrides(spec, spec["validationFailureActionOverrides"]) if inherits else []
    return VerifyImages(
        Validate(
            (Check(test, lambda _, found: found, field.origin),),
            actions,
            tuple(overrides),
            pass_message="image verified",
        ),
        Step(verification.pin, "mutateDigest", field.origin)
        if any(each.mutate_digest for each in requirements)
        else None,
        relies_on_others=any(each.required and not each.verifies for each in requirements),
    )


def _covers(requirement: Requirement, scope: Scope, image: _Image) -> bool:
    names = image_checks.spellings(image.name)
    return any(matches(each, name) for each in requirement.references(scope) for name in names)


def _skips(requirement: Requirement, scope: Scope, image: _Image) -> bool:
    return any(matches(pattern, image.name) for pattern in requirement.skipped(scope))


def _access(requirement: Requirement, scope: Scope) -> Access:
    pod_spec = pod_spec_of(scope.context.request.object)
    return image_checks.with_pod_secrets(requirement.access(scope), scope.context, pod_spec)


def _pinned(subject: Json, image: _Image, digest: str) -> Json:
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
