"""`ostiary create values`: writes a Values file."""

import argparse
from functools import partial

from ostiary.cli.create.common import add_output, emit, given, pairs
from ostiary.cli.flags.parser import FlagParser
from ostiary.documents.yaml_scalars import plain_value
from ostiary.model.values import Json, JsonObject
from ostiary.tools.inputs.side_files import GROUP

EXAMPLES = """examples:
  ostiary create values -g request.operation=UPDATE -n shop,tier=gold --rule limit-pods,count,podcount=5

A variable's value is read as YAML reads a plain one, so 5 is a number. A label's is always text.
"""


def configure(parser: FlagParser) -> None:
    def add(*flags: str, names: tuple[str, ...], help: str) -> None:
        form = ",".join((*names, "KEY=VALUE"))
        parser.add(
            *flags,
            action="append",
            default=[],
            type=partial(_read, len(names), form),
            metavar=form,
            help=help,
        )

    add("-g", "--global", names=(), help="values for every policy")
    add("-n", "--ns-selector", names=("NAMESPACE",), help="a namespace's labels")
    add("--rule", names=("POLICY", "RULE"), help="values for one rule")
    add("--resource", names=("POLICY", "RESOURCE"), help="values for one object")
    add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    policies: dict[str, JsonObject] = {}
    for key, typed in (("rules", arguments.rule), ("resources", arguments.resource)):
        for (policy, name), values in _merged(typed).items():
            entry = policies.setdefault(policy, {"name": policy})
            entry.setdefault(key, []).append({"name": name, "values": _variables(values)})
    fields = given(
        globalValues=_variables(_merged(vars(arguments)["global"]).get((), {})),
        policies=list(policies.values()),
        namespaceSelector=[
            {"name": name, "labels": labels} for (name,), labels in _merged(arguments.ns_selector).items()
        ],
    )
    return emit({"apiVersion": f"{GROUP}/v1alpha1", "kind": "Values", **fields}, arguments.output)


def _read(count: int, form: str, text: str) -> tuple[tuple[str, ...], dict[str, str]]:
    """So many names, and then pairs."""
    parts = text.split(",")
    if len(parts) <= count or not all(name and "=" not in name for name in parts[:count]):
        raise argparse.ArgumentTypeError(f'"{text}" is not {form}')
    return tuple(parts[:count]), dict(pairs(parts[count:]))


def _merged(typed: list[tuple[tuple[str, ...], dict[str, str]]]) -> dict[tuple[str, ...], dict[str, str]]:
    """Of two entries with the same names, a Values file would count only the first."""
    merged: dict[tuple[str, ...], dict[str, str]] = {}
    for names, values in typed:
        merged.setdefault(names, {}).update(values)
    return merged


def _variables(values: dict[str, str]) -> JsonObject:
    return {key: _plain(text) for key, text in values.items()}


def _plain(text: str) -> Json:
    try:
        return plain_value(text) if text else ""
    except ValueError:
        return text
