"""Makes one slip in each policy of the catalogue, and asks whether the type checker finds it.

A slip is chosen from the policy's text alone, with no schema: the key of a label, or a field of a custom kind
that has no CRD here, is as likely as any other. To see what is missed: python -m tests.support.slips SEED...
"""

import copy
import random
import re
import string
import sys
from typing import NamedTuple

from msgspec.structs import replace

from ostiary.analysis.schemas import Schemas
from ostiary.analysis.types.checker import check_types
from ostiary.dialects.compiler import compile_documents
from ostiary.model.errors import InputError
from ostiary.tools.suites.kyverno_order import KyvernoOrder
from tests.support.migrated_catalogue import catalogue_files, suites_of

SHAPES = ("pattern", "anyPattern", "patchStrategicMerge", "data")
WORD = r"[A-Za-z][A-Za-z0-9]{2,}"
QUOTED = r"""'[^'\n]*'|"[^"\n]*\""""
# In each, the first group is a field's name. What is quoted in CEL is skipped, unless it is a key or a path.
CEL_FIELDS = re.compile(
    rf"""(?:\.\??|\[\??['"]|[{{,]\s*['"]?(?={WORD}['"]?\s*:))({WORD})\b(?!\s*[({{])(?:['"](?=\s*[\]:]))?|{QUOTED}"""
)
QUERY_FIELDS = re.compile(rf"'[^']*'|`[^`]*`|(?<=[.\[?\"])({WORD})\b(?!\s*\()")
POINTERS = re.compile(r"""path['"]?:\s*['"]?(/[^\s'"{]*)""")
CEL_CONSTANTS = re.compile(rf"{QUOTED}|(?<![\w.])(?:true|false|\d+)(?![\w.])")


class Slip(NamedTuple):
    path: tuple
    old: object
    new: object
    is_key: bool = False


class Trial(NamedTuple):
    name: str
    slip: Slip
    found: bool


def misspelt(word, chance):
    at = chance.randrange(len(word) - 1)
    forms = (
        word[:at] + word[at + 1] + word[at] + word[at + 2 :],
        word[:at] + word[at + 1 :],
        word[:at] + word[at] + word[at:],
        word[:at] + chance.choice(string.ascii_lowercase) + word[at + 1 :],
    )
    return chance.choice([form for form in forms if form != word])


def retyped(value):
    if not isinstance(value, str):
        return str(value).lower()
    return value == "true" if value in ("true", "false") else int(value) if value.isdigit() else 1


def field_spans(key, text):
    if key.lower().endswith("expression"):
        spans = [found.span(1) for found in CEL_FIELDS.finditer(text) if found[1]]
    else:
        queries = (
            [(0, len(text))]
            if key in ("list", "jmesPath")
            else [m.span() for m in re.finditer(r"\{\{.*?\}\}", text)]
        )
        spans = [
            found.span(1) for query in queries for found in QUERY_FIELDS.finditer(text, *query) if found[1]
        ]
    for pointer in POINTERS.finditer(text):
        spans += [found.span() for found in re.compile(WORD).finditer(text, *pointer.span(1))]
    return spans


def slips_in(value, chance, path=()):
    """Yield each slip that can be made, and whether it changes a type."""
    key = next((step for step in reversed(path) if isinstance(step, str)), "")
    in_shape = any(step in SHAPES for step in path)
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if in_shape and isinstance(step, str) and (words := list(re.finditer(WORD, step))):
                start, end = chance.choice(words).span()
                yield (
                    Slip(path, step, step[:start] + misspelt(step[start:end], chance) + step[end:], True),
                    False,
                )
            yield from slips_in(inner, chance, (*path, step))
        return
    if (
        value is not None
        and "{{" not in str(value)
        and (in_shape or (key == "value" and "context" not in path))
    ):
        yield Slip(path, value, retyped(value)), True
    if not isinstance(value, str):
        return
    for start, end in field_spans(key, value):
        yield Slip(path, value, value[:start] + misspelt(value[start:end], chance) + value[end:]), False
    for found in CEL_CONSTANTS.finditer(value) if key.lower().endswith("expression") else ():
        other = str(retyped(found[0][1:-1])).lower() if found[0][0] in "'\"" else f"'{found[0]}'"
        yield Slip(path, value, value[: found.start()] + other + value[found.end() :]), True


def with_slip(document, slip):
    body = copy.deepcopy(document.body)
    *steps, last = ("spec", *slip.path)
    parent = body
    for step in steps:
        parent = parent[step]
    if slip.is_key:
        parent[last] = {slip.new if key == slip.old else key: each for key, each in parent[last].items()}
    else:
        parent[last] = slip.new
    return replace(document, body=body)


def verdicts(policies, suite):
    order = KyvernoOrder(policies, suite.loaded.exceptions, suite.world)
    return [
        ([(result.rule, result.status, result.plans) for result in answer.results], answer.after)
        for subject in suite.subjects
        for answer in order.evaluate(subject)
    ]


def findings(policies, schemas):
    return {(each.origin.path, each.check) for policy in policies for each in check_types(policy, schemas)}


def trials(seeds):
    """Yield the slips that still load, and that alter a verdict on the policy's own test objects."""
    schemas = Schemas()
    for file in catalogue_files():
        for suite in suites_of(file.parent)[:1]:
            units = [unit for unit in suite.loaded.units.values() if not unit.is_exception]
            if len(units) != 1 or units[0].companions:
                continue
            document, policies = units[0].document, suite.loaded.policies
            before, known = verdicts(policies, suite), findings(policies, schemas)
            for seed in seeds:
                name = f"{file.parent.parent.name}/{file.stem}"
                chance = random.Random(f"{seed} {name}")
                possible = list(slips_in(document.body["spec"], chance))
                changes_type = chance.random() < 0.5
                if not possible:
                    continue
                slip = chance.choice(
                    [each for each, kind in possible if kind is changes_type]
                    or [each for each, _ in possible]
                )
                try:
                    changed = compile_documents([with_slip(document, slip)]).policies
                except InputError:
                    continue
                # A policy that reads the clock or chance differs from itself.
                if verdicts(changed, suite) != before and verdicts(policies, suite) == before:
                    yield Trial(name, slip, bool(findings(changed, schemas) - known))


def shown(slip):
    old, new = str(slip.old), str(slip.new)
    same = next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), 0)
    window = slice(max(0, same - 45), same + 25)
    return f"{'.'.join(map(str, slip.path[-3:]))}: {old[window]!r} -> {new[max(0, same - 8) : same + 12]!r}"


if __name__ == "__main__":
    tried = list(trials(sys.argv[1:]))
    print(*(f"{each.name}: {shown(each.slip)}" for each in tried if not each.found), sep="\n")
    print(f"found {sum(each.found for each in tried)} of {len(tried)}")
