"""Kubernetes label selectors."""

from collections.abc import Mapping

from msgspec import Struct

from ostiary.model import wildcard
from ostiary.model.fields import Field
from ostiary.model.values import Json, dig


class Requirement(Struct, frozen=True):
    key: str
    operator: str  # In, NotIn, Exists, DoesNotExist, or Like for a wildcard key and value
    values: tuple[str, ...] = ()

    def holds(self, labels: Mapping[str, str]) -> bool:
        match self.operator:
            case "In":
                return labels.get(self.key) in self.values
            case "NotIn":
                return labels.get(self.key) not in self.values
            case "Like":
                return any(
                    wildcard.matches(self.key, key) and wildcard.matches(self.values[0], str(value))
                    for key, value in labels.items()
                )
        return (self.key in labels) == (self.operator == "Exists")

    def __str__(self) -> str:
        if self.operator in ("Exists", "DoesNotExist"):
            return self.key if self.operator == "Exists" else f"!{self.key}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


class Selector(Struct, frozen=True):
    """Requirements that must all hold. With none it selects everything."""

    requirements: tuple[Requirement, ...] = ()

    def selects(self, subject: Json) -> bool:
        """Test an object's labels."""
        labels = dig(subject, "metadata", "labels")
        if not isinstance(labels, dict):
            labels = {}
        return all(requirement.holds(labels) for requirement in self.requirements)

    def __str__(self) -> str:
        """The API's `labelSelector` syntax, except that it has no form for Like."""
        return ",".join(map(str, self.requirements))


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
