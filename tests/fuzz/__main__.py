"""`python -m tests.fuzz TARGET [SECONDS]` fuzzes with atheris, starting from the examples and the public suites.

It goes on after a fault, and prints the shortest input for each place that failed. Mend those, and add a
case to test_findings.py.
"""

import itertools
import os
import random
import re
import shutil
import sys
import tempfile
import time
import traceback
from pathlib import Path

import atheris
import orjson

with atheris.instrument_imports(include=["ostiary", "ostiary_gateway"], enable_loader_override=False):
    from ostiary.dialects.classic import entry as _classic  # noqa: F401
    from ostiary.dialects.gatekeeper import entry as _gatekeeper  # noqa: F401
    from ostiary.dialects.policies import entry as _policies  # noqa: F401
    from ostiary.dialects.units import is_policy
    from ostiary.documents.files import read_documents
    from ostiary.model.errors import InputError
    from tests.fuzz.targets import TARGETS
    from tests.support.needs import ROOT, SHARED


def texts_in(value, keys):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, dict | list):
            yield from texts_in(item, keys)
        elif isinstance(item, str) and (keys is None or key in keys):
            yield item


def seeds(target):
    if target == "review":
        yield from (path.read_bytes() + b"\0" + random.randbytes(3) for path in SHARED.glob("reviews/*.json"))
        return
    paths = [*ROOT.glob("examples/**/*.yaml"), *SHARED.glob("corpus/**/*.yaml")]
    paths = [path for path in paths if path.is_file()]
    for path in random.sample(paths, min(len(paths), 3000)):
        try:
            bodies = [each.body for each in read_documents([path], locate=False) if is_policy(each)]
        except InputError:
            continue
        if bodies and target in ("yaml", "policy"):
            yield (
                path.read_bytes() if target == "yaml" else orjson.dumps(bodies) + b"\0" + random.randbytes(6)
            )
        elif target == "jmespath":
            yield from (
                each.encode() for text in texts_in(bodies, None) for each in re.findall("{{(.*?)}}", text)
            )
        else:
            yield from (
                each.encode() for each in texts_in(bodies, ["rego" if target == "rego" else "expression"])
            )


def main(target, seconds="60"):
    found, runs, ends = {}, itertools.count(), time.monotonic() + int(seconds)

    def attempt(data):
        next(runs)
        try:
            TARGETS[target](data)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{type(error).__name__} at {frame.filename}:{frame.lineno}: {str(error)[:200]}"
            key = place if isinstance(error, AssertionError) else place.partition(": ")[0]
            if key not in found or len(data) < len(found[key][1]):
                found[key] = place, data
        if time.monotonic() > ends:
            lines = [f"{place}\n  {data!r}" for place, data in found.values()]
            print(*lines, f"{len(found)} faults in {next(runs)} runs", sep="\n", flush=True)
            shutil.rmtree(folder)
            os._exit(1 if found else 0)  # libFuzzer takes any other way out for a crash.

    def spoil_again(data, max_size, seed):
        if b"\0" in data and seed % 4:
            return data.partition(b"\0")[0] + b"\0" + random.Random(seed).randbytes(3 * (1 + seed % 3))
        return atheris.Mutate(data, max_size)

    with tempfile.TemporaryDirectory() as folder:
        for number, seed in enumerate(set(seeds(target))):
            Path(folder, str(number)).write_bytes(seed)
        flags = [f"-artifact_prefix={tempfile.gettempdir()}/", "-max_len=6000", "-timeout=30", "-verbosity=0"]
        atheris.Setup([sys.argv[0], folder, *flags], attempt, custom_mutator=spoil_again)
        atheris.Fuzz()


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"usage: python -m tests.fuzz {{{','.join(TARGETS)}}} [SECONDS]")
    main(*sys.argv[1:3])
