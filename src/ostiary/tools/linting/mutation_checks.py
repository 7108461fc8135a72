"""Tries mutations on objects to find those that never settle, that collide, or that fight a GitOps tool."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from ostiary.analysis.schemas import ANY, Schemas
from ostiary.engine.active_rule import ActiveRule
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.effects import Mutate
from ostiary.ir.match import AllOf, Annotations, Labels, Match, leaves
from ostiary.ir.policy import Policy
from ostiary.model import wildcard
from ostiary.model.errors import Origin
from ostiary.model.kinds import ApiResource
from ostiary.model.lookups import Facts
from ostiary.model.values import Json, equal
from ostiary.tools.linting.conditions import named_keys
from ostiary.tools.linting.gitops import check_drift
from ostiary.tools.linting.probes import Path, Probe, Trial, differences, probes_of, show_path, try_rule
from ostiary.tools.linting.problems import Problem
from ostiary.tools.linting.reach import can_hold, is_unknown, known_kinds, named_routes, routes_to

_MAX_KINDS = 8  # of a rule that matches many, these say enough


def check_mutations(
    policies: Sequence[Policy], samples: Sequence[Probe], schemas: Schemas, facts: Facts
) -> Iterator[Problem]:
    made_up: dict[ApiResource, list[Probe]] = {}
    by_rule: dict[tuple[Origin, str], list[Trial]] = {}
    by_probe: dict[Probe, list[Trial]] = {}
    for active in Snapshot(policies).rules:
        if not isinstance(active.rule.effect, Mutate):
            continue
        probes = [probe for probe in samples if _reaches(active, probe.resource)]
        for resource, type_name in _kinds_of(active, schemas):
            if resource not in made_up:
                made_up[resource] = probes_of(resource, type_name, schemas)
            probes += made_up[resource]
        for trial in filter(None, (try_rule(active, probe, facts) for probe in probes)):
            by_rule.setdefault(_written_rule(active), []).append(trial)
            by_probe.setdefault(trial.probe, []).append(trial)
    for trials in by_rule.values():
        rule = trials[0].active.rule
        guards = named_keys((rule.conditions, rule.bindings))
        yield from next(([problem] for trial in trials if (problem := _unsettled(trial, guards))), [])
        yield from check_drift(trials)
    reported = set()
    for trials in by_probe.values():
        writes = [
            (
                trial,
                {
                    path: new
                    for path, old, new in differences(trial.probe.body, trial.once)
                    if _overwrites(path, new)
                },
            )
            for trial in trials
        ]
        for (first, earlier), (second, later) in combinations(writes, 2):
            pair = (_written_rule(first.active), _written_rule(second.active))
            shared = [path for path in later if path in earlier]
            if shared and pair not in reported and _can_meet(first, second):
                reported.add(pair)
                yield _collision(
                    first, second, shared, [path for path in shared if not equal(earlier[path], later[path])]
                )


def _written_rule(active: ActiveRule) -> tuple[Origin, str]:
    rule = active.rule
    return active.policy.origin, rule.name if rule.generated_from is None else rule.generated_from


def _reaches(active: ActiveRule, resource: ApiResource) -> bool:
    return any(can_hold(active.match, route) for route in routes_to(resource))


def _kinds_of(active: ActiveRule, schemas: Schemas) -> list[tuple[ApiResource, str]]:
    known = sorted(known_kinds(active.match, schemas), key=lambda kind: kind.resource.group != "apps")
    kinds = {kind.resource: kind.type_name for kind in known[:_MAX_KINDS]}
    for route in named_routes(active.match):
        if route.namespaced and not known and is_unknown(route, schemas) and not route.subresource:
            group, version, kind = (
                part if part.isprintable() else "" for part in (route.group, route.version, route.kind)
            )
            kinds[ApiResource(group, version or "v1", kind, route.resource, True)] = ANY
    return list(kinds.items())


def _selected_keys(match: Match) -> Iterator[str]:
    for leaf in leaves(match, excluded=True):
        if isinstance(leaf, Labels):
            yield from (requirement.key for requirement in leaf.selector.requirements)
        elif isinstance(leaf, Annotations):
            yield from (key for key, _ in leaf.pairs)


def _unsettled(trial: Trial, guards: set[str]) -> Problem | None:
    paths = [path for path, _, _ in differences(trial.once, trial.twice)]
    if not paths or (trial.let_through and not trial.let_through_again):
        return None
    fields = {
        next(step for step in reversed(path) if isinstance(step, str))
        for path, _, _ in differences(trial.probe.body, trial.once)
    }
    if not trial.let_through and any(field in guards for field in fields):
        return None  # The conditions that kept the probe out may be what stops a second run.
    if any(wildcard.matches(key, field) for key in _selected_keys(trial.active.match) for field in fields):
        return None
    message = (
        f"changes {show_path(paths[0])} again when it runs on its own output, and the API server may call a "
        "webhook twice; add a condition that skips an object which already has the change"
    )
    return Problem("not-idempotent", "warning", message, trial.active.rule.origin)


def _overwrites(path: Path, value: Json) -> bool:
    """Two rules that each add to a list do not collide, unless their items have one name."""
    last = path[-1]
    return bool(last[1]) if isinstance(last, tuple) else not isinstance(value, list)


def _can_meet(first: Trial, second: Trial) -> bool:
    both = AllOf((first.active.match, second.active.match))
    distinct = _written_rule(first.active) != _written_rule(second.active)
    return distinct and any(can_hold(both, route) for route in routes_to(first.probe.resource))


def _collision(first: Trial, second: Trial, shared: list[Path], disputed: list[Path]) -> Problem:
    origin = first.active.rule.origin
    other = f"{first.active.policy.ref} ({Origin(origin.file, origin.line)})"
    message = (
        f"writes {show_path((disputed or shared)[0])} of a {first.probe.resource.kind}, and so does {other}"
    )
    certain = first.let_through and second.let_through
    if not disputed:
        message += ", with the same value"
    else:
        message += "; the order in which they run decides the value" + ("" if certain else ", if both apply")
    return Problem(
        "same-path", "warning" if disputed and certain else "note", message, second.active.rule.origin
    )
