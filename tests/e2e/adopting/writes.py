"""A stream of writes, which notes every one that ends otherwise than it should."""

import contextlib
import itertools

from tests.e2e.adopting.kubelet import repeating
from tests.support.api_client import ApiError

_NUMBERS = itertools.count()


def refusal(api, body):
    name = f"{body['metadata']['name']}-{next(_NUMBERS)}"
    try:
        api.create(body | {"metadata": body["metadata"] | {"name": name}})
    except ApiError as error:
        return str(error)
    return ""


@contextlib.contextmanager
def stream_of_writes(api, violations, allowed):
    """Yields the webhooks that have denied. Empty `allowed` while an outage may refuse those."""
    wrong, deniers = [], set()

    def write():
        for body in violations:
            text = refusal(api, body)
            deniers.update(text.split('"')[1:2] if "denied the request" in text else ())
            wrong.extend([] if text else [f"admitted {body['metadata']}"])
        for body in list(allowed):
            if (text := refusal(api, body)) and allowed:
                wrong.append(f"refused {body['metadata']}: {text}")

    with repeating(write):
        yield deniers
    assert wrong == []
