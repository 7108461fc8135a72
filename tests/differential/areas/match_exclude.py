"""Which objects, operations and users a classic rule's `match` and `exclude` select."""

from tests.differential.classic_cases import ask_both, cluster_policy, dropped, some
from tests.differential.classic_filters import USER, random_block, random_object, values_for
from tests.differential.comparison import Comparison


def compare(rng, long):
    for operation in ("CREATE", "UPDATE", "DELETE") if long else ("CREATE",):
        blocks = {
            f"p{at}": {"match": random_block(rng)} | some(rng, exclude=random_block(rng, with_kinds=False))
            for at in range(70 if long else 25)
        }
        deny = {"name": "r", "validate": {"deny": {}, "allowExistingViolations": False}}
        policies = [cluster_policy(name, [deny | each]) for name, each in blocks.items()]
        resources = [random_object(rng, at) for at in range(20 if long else 10)]
        sides = ask_both(policies, resources, values=values_for(operation), user=USER)
        for name, each in blocks.items():
            if name in dropped(sides[0]):  # It finds that `exclude` leaves nothing of `match`.
                continue
            for resource in resources:
                theirs, ours = (
                    side.statuses.get((name, "r", resource["metadata"]["name"])) for side in sides
                )
                yield Comparison((each, operation, resource), theirs, ours)
