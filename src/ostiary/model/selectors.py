"""Kubernetes label selectors."""

from collections.abc import Mapping

from msgspec import Struct

from ostiary.model import wildcard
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
