"""One numbered set of policies, as each webhook path sees it."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec import Struct

from ostiary.engine.admission import MUTATING, VALIDATING
from ostiary.engine.fused_groups import FusedGroup
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.call_roles import CallRole, split_role
from ostiary.ir.policy import Policy, PolicyException
from ostiary.ir.selection import selects
from ostiary.ir.summary import Phase
from ostiary.model.values import JsonObject
from ostiary_proto import worker_pb2 as wire
from ostiary_workers.compiling import CompiledUnit
from ostiary_workers.decoding import decode_whole
from ostiary_workers.late_audits import part_of

_MAX_VIEWS = 1024


class PathView(Struct, frozen=True):
    """The rules that a path runs, and in which half of admission."""

    snapshot: Snapshot
    halves: Sequence[Phase]
    role: CallRole


class Generation:
    def __init__(
        self, shard: wire.Shard, units: Mapping[str, CompiledUnit], earlier: "Generation | None"
    ) -> None:
        self.units = units  # by key
        self.count_by_kind = shard.count_by_kind
        self.slow_seconds = shard.slow_seconds
        self.decode: Callable[[bytes], JsonObject] = decode_whole  # for the validating webhook
        products = [unit.product for unit in units.values()]
        whole = Snapshot(
            (each for each in products if isinstance(each, Policy)),
            (each for each in products if isinstance(each, PolicyException)),
            earlier.snapshot if earlier else None,
        )
        self.groups: list[FusedGroup] = []
        self.snapshot: Snapshot = whole.for_admission(shard.controller_user)
        self._views: dict[tuple[str, int], PathView] = {}

    def use_groups(self, groups: Iterable[FusedGroup]) -> None:
        self.groups = list(groups)
        self._views = {}

    def view(self, path: str, part: wire.Part.ValueType = wire.WHOLE) -> PathView:
        view = self._views.get((path, part))
        if view is None:
            if len(self._views) >= _MAX_VIEWS:
                self._views.clear()
            role, plain = split_role(path)
            webhook, slash, rest = plain[1:].partition("/")
            selected = {each.ref for each in self.snapshot.policies if selects(slash + rest, each)}
            chosen = part_of(self.snapshot.where(lambda policy, _: policy.ref in selected), part)
            halves = MUTATING if webhook == "mutate" else VALIDATING
            view = self._views[path, part] = PathView(chosen.fast(self.groups), halves, role)
        return view
