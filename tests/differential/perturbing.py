"""Makes small changes to an object, each of which keeps the types of its fields."""

import copy

_IDENTITY = {("apiVersion",), ("kind",), ("metadata",), ("metadata", "name"), ("metadata", "namespace")}
# The API server refuses an object without these, or with them empty.
_REQUIRED = {"spec", "template", "jobTemplate", "containers", "name", "image"}
_NAMED_ITEMS = ("containers", "initContainers", "ephemeralContainers", "volumes")
_NUMBERS = (0, 1, 2, 80, 1000, 65535)


def places(value, path=()):
    """Every path into a value, with what is there."""
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in inner:
        yield (*path, key), item
        yield from places(item, (*path, key))


def perturbed(rng, body, relatives):
    """`relatives` are objects of the same suite, which lend it their values."""
    lent = [place for each in relatives if each["kind"] == body["kind"] for place in places(each)]
    body = copy.deepcopy(body)
    for _ in range(rng.randint(1, 3)):
        changed = copy.deepcopy(body)
        open_places = [place for place in places(changed) if place[0] not in _IDENTITY]
        if not open_places or rng.random() < 0.35:
            _graft(changed, *rng.choice(lent))
        else:
            path, value = rng.choice(open_places)
            seen = [each for at, each in lent if at[-1] == path[-1]]
            _change(rng, _at(changed, path[:-1]), path[-1], value, seen)
        if _could_be_stored(changed):
            body = changed
    return body


def as_controller(pod, controller):
    metadata = dict(pod["metadata"])
    own = {key: metadata.pop(key) for key in ("name", "namespace") if key in metadata}
    body = {"metadata": metadata, "spec": pod.get("spec", {})}
    for key in reversed(controller.template):
        body = {key: body}
    api_version = f"{controller.group}/{controller.version}".lstrip("/")
    return {"apiVersion": api_version, "kind": controller.kind, "metadata": own, **body}


def _could_be_stored(body):
    for path, value in places(body):
        if path[-1] == "image" and isinstance(value, str) and not (value.islower() and value[-1].isalnum()):
            return False
        if path[-1] in _NAMED_ITEMS and isinstance(value, list):
            names = {str(item["name"]) for item in value if isinstance(item, dict) and "name" in item}
            if len(names) < len(value):
                return False
    return True


def _at(body, path):
    for key in path:
        body = body[key]
    return body


def _graft(body, path, value):
    try:
        holder = _at(body, path[:-1])
    except (KeyError, IndexError, TypeError):
        return
    if path not in _IDENTITY and isinstance(holder, dict) and isinstance(path[-1], str):
        holder[path[-1]] = copy.deepcopy(value)


def _change(rng, holder, key, value, seen):
    removable = key not in _REQUIRED and not (isinstance(holder, list) and len(holder) == 1)
    if removable and rng.random() < 0.4:
        del holder[key]
    elif isinstance(value, bool):
        holder[key] = not value
    elif isinstance(value, int):
        holder[key] = rng.choice([*_NUMBERS, value + 1])
    elif isinstance(value, str):
        others = [each for each in seen if isinstance(each, str)]
        holder[key] = rng.choice([*others, value + "0", value.upper(), value[: len(value) // 2 + 1]])
    elif isinstance(value, list) and value and rng.random() < 0.6:
        twin = copy.deepcopy(rng.choice(value))
        if isinstance(twin, dict) and isinstance(twin.get("name"), str):
            twin["name"] += f"-{len(value)}"
        value.insert(rng.randint(0, len(value)), twin)
    elif removable and isinstance(value, list | dict):
        holder[key] = type(value)()
