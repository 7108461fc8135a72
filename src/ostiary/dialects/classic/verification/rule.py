"""Reads a rule's `verifyImages`: pin the images that it is about, and judge them."""

from ostiary.dialects.classic.validate import read_overrides
from ostiary.dialects.classic.verification.requirements import read_requirement
from ostiary.documents.fields import Field
from ostiary.ir.built_ins import Extractors
from ostiary.ir.effects import Validate, VerifyImages
from ostiary.ir.image_requirements import ImagesMeet, PinDigests
from ostiary.model.result import Action


def read_verify_images(spec: Field, field: Field, extractors: Extractors) -> VerifyImages:
    requirements = tuple(read_requirement(spec, entry) for entry in field)
    denies = any(Action.DENY in each.actions for each in requirements)
    actions = Action.DENY if denies else requirements[0].actions
    check = ImagesMeet(requirements, actions, extractors, field.origin)
    inherits = not any(entry["failureAction"].text() for entry in field)
    overrides = read_overrides(spec, spec["validationFailureActionOverrides"]) if inherits else []
    pinned = tuple(each.covers for each in requirements if each.mutate_digest)
    return VerifyImages(
        Validate((check,), actions, tuple(overrides), pass_message="image verified"),
        PinDigests(pinned, extractors, field.origin) if pinned else None,
        relies_on_others=any(each.required and not each.verifies for each in requirements),
    )
