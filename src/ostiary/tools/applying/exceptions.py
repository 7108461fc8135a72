"""Drafts a PolicyException for each failure, named for its rule and object."""

import hashlib
import re
from collections.abc import Sequence

from ostiary.dialects.exception_drafts import draft_exception, expiring
from ostiary.ir.summary import Phase
from ostiary.model.result import Status
from ostiary.model.values import JsonObject
from ostiary.tools.applying.verdicts import CountedVerdict
from ostiary.tools.inputs.resources import ObjectIdentity, Warn


def exceptions_for(verdicts: Sequence[CountedVerdict], ttl_seconds: float, warn: Warn) -> list[JsonObject]:
    drafts = []
    for verdict in verdicts:
        subject, policy, rule = verdict.answer.subject, verdict.result.policy, verdict.result.rule
        if verdict.status is not Status.FAIL or verdict.answer.phase is not Phase.VALIDATE:
            continue
        own = subject.identity
        metadata = {"name": _name(f"{policy.name}-{rule}", own), "namespace": own.namespace or "default"}
        draft = draft_exception(
            policy, rule, own.kind, own.namespace, own.name, metadata | expiring(ttl_seconds)
        )
        if draft and own.name and not subject.is_payload:
            drafts.append(draft)
        else:
            warn(f"no exception can single out {subject.path} for {policy}")
    return drafts


def _name(prefix: str, subject: ObjectIdentity) -> str:
    """A valid name that differs for each rule and object."""
    words = re.sub(r"[^a-z0-9]+", "-", f"{prefix}-{subject.name}".lower())[:54].strip("-")
    return f"{words}-{hashlib.sha256(f'{prefix} {subject}'.encode()).hexdigest()[:8]}"
