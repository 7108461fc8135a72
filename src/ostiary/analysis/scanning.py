"""Whether a scan of stored objects learns all that a rule would say of the writes that stored them."""

import msgspec

from ostiary.analysis.paths import ValuePath
from ostiary.analysis.reads import WHOLE_SCOPE, paths_read
from ostiary.analysis.walk import find
from ostiary.ir.match import EVERYTHING, Roles, Subjects
from ostiary.ir.policy import Policy, PolicyException, Rule
from ostiary.ir.summary import validation_of
from ostiary.model.phrases import PHRASES

_NAMES_OF_THE_WRITE = ("oldObject", "authorizer", "serviceAccountName", "serviceAccountNamespace")
_FIELDS_OF_THE_WRITE = ("userInfo", "roles", "clusterRoles", "oldObject", "options", "dryRun")


def is_scanned_alike(policy: Policy, rule: Rule) -> bool:
    """The scan judges each object as a CREATE with no user, and has no response to add to."""
    return (
        validation_of(rule.effect) is not None
        and policy.triggers.background
        and not (rule.needs_admission or rule.audit_annotations or PHRASES[policy.wording].logs_audits)
        and not asks_about_the_write(rule)
    )


def is_replayed_alike(rule: Rule) -> bool:
    """Whether the stored object is enough to tell that its write broke the rule."""
    return not (rule.needs_admission or asks_about_the_write(rule))


def is_honoured_alike(exception: PolicyException) -> bool:
    return exception.background and not asks_about_the_write(exception)


def asks_about_the_write(node: Rule | PolicyException) -> bool:
    if any(find(node.match, Subjects)) or any(find(node.match, Roles)):
        return True
    paths = paths_read(node)
    # On a DELETE the old object stands in for `request.object`, which is no reason to call a CREATE.
    stand_ins = {("request", "oldObject", *path[2:]) for path in paths if path[:2] == ("request", "object")}
    return any(map(_is_of_the_write, paths - stand_ins)) or (
        ("request", "operation") in paths and _names_a_write(node)
    )


def _names_a_write(node: Rule | PolicyException) -> bool:
    """Most rules read the operation only to leave deletions alone."""
    text = msgspec.json.encode(msgspec.structs.replace(node, match=EVERYTHING))
    return b"CREATE" in text or b"UPDATE" in text


def _is_of_the_write(path: ValuePath) -> bool:
    if path in (WHOLE_SCOPE, ("request",)):
        return True
    return path[1] in _FIELDS_OF_THE_WRITE if path[0] == "request" else path[0] in _NAMES_OF_THE_WRITE
