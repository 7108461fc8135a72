"""How large a screen may be, and how large an object that it judges. A larger object goes to the gateway."""

# The API server allows an expression 1,000,000 units and 100,000 characters.
# A webhook's conditions share 2,500,000 units, and may hold two screens for one request.
MOST_COST = 900_000
MOST_CHARACTERS = 40_000  # The time that it takes to compile one grows with the square of this.
# Of one rule, which leaves room for its match.
MOST_RULE_COST = 750_000
FAIR_RULE_COST = 250_000  # Past this a rule takes smaller objects, so that it can share a screen.
MOST_RULE_CHARACTERS = 20_000

MOST_PARTS = 5000  # of one `&&`, `||`, list or constant; variables that double one another would have no end

MOST_EXACT = (
    2**53
)  # Past this the API server and the engine may compare an integer with a double differently.

CONTAINER_LISTS = ("containers", "initContainers", "ephemeralContainers")

_CONTAINERS = 32
_ITEMS = (128, 64, 16)  # by how many loops are around this one
_KEYS = (128, 32, 16)
_CHARACTERS = (16_384, 2048, 256)  # by how many lists and maps are around the string
_NAME_CHARACTERS = 512


def most_items(field: str, is_map: bool, depth: int, divisor: int) -> int:
    most = (_KEYS if is_map else _ITEMS)[min(depth, len(_ITEMS) - 1)]
    return max((min(most, _CONTAINERS) if field in CONTAINER_LISTS else most) // divisor, 1)


def most_characters(is_name: bool, depth: int, divisor: int) -> int:
    most = _CHARACTERS[min(depth, len(_CHARACTERS) - 1)]
    return (min(most, _NAME_CHARACTERS) if is_name else most) // divisor


def fewer_items(most: int) -> int:
    """For a screen whose rules are too costly together."""
    return max(most // 2, min(most, _ITEMS[-1]))


class TooLarge(Exception):
    """A formula is past the limits on size or cost."""
