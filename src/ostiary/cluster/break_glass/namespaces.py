"""Keeps lifted namespaces out of the webhooks. It needs no policy, so it works whatever is wrong with them."""

from ostiary.cluster.break_glass.lifts import Lifts, lifted_namespaces
from ostiary.cluster.installation import Installation
from ostiary.ir.routing import NAME_LABEL
from ostiary.model.values import JsonObject


def outside_spared(installation: Installation, lifts: Lifts = ()) -> JsonObject:
    """The first requirement of each resource webhook's namespace selector."""
    spared = {installation.namespace, "kube-system"} | lifted_namespaces(lifts)
    return {"key": NAME_LABEL, "operator": "NotIn", "values": sorted(spared)}


def sparing(webhooks: list[JsonObject], installation: Installation, lifts: Lifts) -> list[JsonObject]:
    """These resource webhooks with the namespaces of these lifts left out, and of no earlier ones."""
    first = outside_spared(installation, lifts)

    def spared(selector: JsonObject) -> JsonObject:
        return selector | {"matchExpressions": [first, *selector.get("matchExpressions", ())[1:]]}

    return [each | {"namespaceSelector": spared(each["namespaceSelector"])} for each in webhooks]
