"""Tells the text that a policy's author wrote from any other. Only the author's may be a template or syntax.

A string is known by its identity, which paths and selections keep. So a requester's copy of it does not count.
"""

from ostiary.lang.scope import Context
from ostiary.model.values import Json

_AUTHORED = "authored values"


def mark_authored(context: Context, value: Json) -> None:
    """Note that the running policy's author wrote every string in this value."""
    context.memo.setdefault((_AUTHORED, context.policy), {})[id(value)] = value


def is_authored(context: Context, value: Json) -> bool:
    if value.__class__ is not str or len(value) < 2:  # Python shares all strings of one character.
        return False
    pending = list(context.memo.get((_AUTHORED, context.policy), {}).values())
    while pending:
        item = pending.pop()
        if item is value:
            return True
        if isinstance(item, dict | list):
            context.charge(len(item) // 8)
            pending += item.values() if isinstance(item, dict) else item
    return False
