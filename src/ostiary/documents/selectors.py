"""Reads a label selector."""

from ostiary.documents.fields import Field
from ostiary.model import wildcard
from ostiary.model.selectors import Requirement, Selector


def read_selector(field: Field, *, wildcards: bool = False) -> Selector:
    """Read a LabelSelector. With `wildcards`, its matchLabels may hold `*` and `?`."""
    field.only("matchLabels", "matchExpressions")
    requirements = [
        Requirement(key, "Like" if wildcards and wildcard.has_wildcard(key + value) else "In", (value,))
        for key, value in field["matchLabels"].text_map().items()
    ]
    for item in field["matchExpressions"]:
        item.only("key", "operator", "values")
        operator = item["operator"].required().choice(("In", "NotIn", "Exists", "DoesNotExist"))
        values = item["values"].texts()
        if bool(values) != (operator in ("In", "NotIn")):
            raise item["values"].error(
                f"must {'' if values else 'not '}be empty with the operator {operator}"
            )
        requirements.append(Requirement(item["key"].required().text(), operator, values))
    return Selector(tuple(requirements))
