"""A strategic merge patch as a JSONPatch.

An ApplyConfiguration would be shorter, but Kyverno fails it on any object with a field that its schemas lack.
"""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from ostiary.backends.cel.checks.comparisons import like
from ostiary.backends.cel.checks.loops import PrintedLoop
from ostiary.backends.cel.checks.patterns import MatchCode, PatternPrinter
from ostiary.backends.cel.edits.pointers import Pointer, in_turn, operation, when
from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.expressions.values import ANY, Value, settled
from ostiary.backends.cel.text import code
from ostiary.backends.cel.text.code import (
    FALSE,
    NO_ITEMS,
    TRUE,
    Code,
    Unprintable,
    all_of,
    branch,
    negate,
    relate,
)
from ostiary.backends.cel.text.syntax import field_path, parsed, summands
from ostiary.dialects.classic.overlays import cut_slots
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.ir.expressions import JmesPath
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.templates import parse_template, parse_text
from ostiary.lang.jmespath.values import scalar_text
from ostiary.lang.pattern.tree import Anchor, parse_pattern, split_anchor
from ostiary.model import wildcard
from ostiary.model.merge_keys import Shape
from ostiary.model.values import Json

_CONDITIONS = (Anchor.CONDITION, Anchor.GLOBAL)


def anchors_in(patch: Json) -> set[Anchor]:
    if isinstance(patch, list):
        return set().union(*map(anchors_in, patch))
    if not isinstance(patch, dict):
        return set()
    if "$patch" in patch:
        raise Unprintable("the directive $patch is not converted")
    own = {split_anchor(key)[0] for key in patch} - {Anchor.NONE}
    return own.union(*map(anchors_in, patch.values()))


def _edits(patch: Json) -> Iterator[tuple[str, bool, Json]]:
    """Each key that is written to, whether only if it is absent, and its patch."""
    for written, inner in patch.items():
        anchor, key = split_anchor(written)
        if anchor not in _CONDITIONS or Anchor.ADD in anchors_in(inner):
            yield key, anchor is Anchor.ADD, inner


def _selects_only(patch: Json) -> bool:
    """Tell whether a patch only edits the list items that it selects, and so makes nothing that is absent."""
    if isinstance(patch, list):
        return bool(patch) and all(map(anchors_in, patch))
    if not isinstance(patch, dict) or not patch:
        return False
    return all(_selects_only(inner) for _, _, inner in _edits(patch))


class MergePrinter(Struct, frozen=True):
    printer: Printer
    loop: PrintedLoop | None = None  # its element is yet to be met in the patch

    def applies(self, patch: Json, current: Value) -> Code:
        """The conditions outside lists, and the global ones within."""
        if isinstance(patch, list):
            inner, name, item = self.printer.each_of(current)
            wanted = (each for each in patch if Anchor.GLOBAL in anchors_in(each))
            return all_of(
                *(
                    code.some(current.or_else([]).code, name, MergePrinter(inner).applies(each, item))
                    for each in wanted
                )
            )
        tests = []
        for written, part in patch.items() if isinstance(patch, dict) else ():
            anchor, key = split_anchor(written)
            value = self._field(current, key)
            if anchor in _CONDITIONS and Anchor.ADD not in anchors_in(part):
                slots: list[JmesPath] = []
                cut = cut_slots(
                    Field(Document(None), "", scalar_text(part) if isinstance(part, int | float) else part),
                    slots,
                )
                place = "labels" if key in ("labels", "annotations") else key
                found = PatternPrinter(self.printer, [each.tree for each in slots]).match(
                    parse_pattern(cut, place), value, MatchCode(FALSE)
                )
                tests.append(found.matched)
            else:
                tests += [value.present if anchor in _CONDITIONS else TRUE, self.applies(part, value)]
        return all_of(*tests)

    def operations(self, patch: Json, current: Value, path: Pointer, shape: Shape) -> Code:
        """For a place whose parent is present."""
        if not isinstance(patch, dict | list):
            return self._scalar(patch, current, path)
        within = self._object if isinstance(patch, dict) else self._list
        if _selects_only(patch):
            return when(current.present, within(patch, current.sure(), path, shape))
        whole = operation("add", path, self._whole(patch))
        if isinstance(patch, list) and not shape.patch_merges:
            return whole
        return branch(current.present, within(patch, current.sure(), path, shape), whole)

    def _field(self, current: Value, key: str) -> Value:
        return self.printer.field(current, self.printer.value(parse_text(key)))

    def _scalar(self, patch: Json, current: Value, path: Pointer) -> Code:
        value = settled(self.printer.value(parse_template(patch)))
        if value.is_constant:
            self.printer.compared(current, value.constant)
        elif value.kind == "map" or (value.kind == ANY and current.kind == "map"):
            return self._computed_map(value, current, path)
        return branch(
            value.present,
            operation("add", path, value.code),
            when(current.present, operation("remove", path)),
        )

    def _computed_map(self, value: Value, current: Value, path: Pointer) -> Code:
        if current.type != "{}string":
            raise Unprintable("a variable that gives an object is converted only for labels and the like")
        _, name = self.printer.fresh("key")
        each = operation("add", path.to(Value(Code(name), "string")), value.code.then(f"[{name}]"))
        return branch(
            current.present,
            value.code.call("map", name, each).call("flatten"),
            operation("add", path, value.code),
        )

    def _whole(self, patch: Json) -> Code:
        """What a patch makes where there was nothing."""
        if isinstance(patch, list):
            plain = [each for each in patch if not anchors_in(each)]
            return code.list_of(
                list(map(self._whole, plain)),
                all(isinstance(each, str) and "{{" not in each for each in plain),
            )
        if not isinstance(patch, dict):
            return self.printer.plain(parse_template(patch)).code
        made = [
            (key, inner) for key, _, inner in _edits(patch) if inner is not None and not _selects_only(inner)
        ]
        keys = [self.printer.value(parse_text(key)).code for key, _ in made]
        values = [
            settled(self.printer.value(parse_template(inner))) if isinstance(inner, str) else None
            for _, inner in made
        ]
        if any(value and value.present is not TRUE for value in values):
            pairs = (
                f"?{key}: {_as_optional(value)}"
                if value and value.present is not TRUE
                else f"{key}: dyn({self._whole(inner)})"
                for key, value, (_, inner) in zip(keys, values, made, strict=True)
            )
            return Code("{" + ", ".join(pairs) + "}")
        return code.map_of(
            keys,
            [self._whole(inner) for _, inner in made],
            all(value and value.is_constant for value in values),
        )

    def _object(self, patch: Json, current: Value, path: Pointer, shape: Shape) -> Code:
        lists = []
        for key, default, inner in _edits(patch):
            name = self.printer.value(parse_text(key))
            value, place = self.printer.field(current, name), path.to(name)
            if default:
                absent = replace(value, defined=FALSE, optional=None)
                lists.append(
                    when(negate(value.present), self.operations(inner, absent, place, shape.field(key)))
                )
            else:
                lists.append(self.operations(inner, value, place, shape.field(key)))
        return in_turn(lists)

    def _list(self, patch: Json, current: Value, path: Pointer, shape: Shape) -> Code:
        """Items are edited where they stand, and then new ones go first."""
        key, edits, additions = shape.patch_key or "name", [], []
        for item in patch:
            if self.loop and _names_the_element(item, key):
                edits.append(self._the_element(self.loop, item, current, path, shape))
                continue
            if self.loop:
                raise Unprintable(
                    "a foreach patch is converted only if it names the element by its merge key"
                )
            inner, name, each = self.printer.each_of(current)
            inner, index = inner.fresh("i")
            same = self._is_named(inner, item, each, key)
            if isinstance(item, dict):
                rest = {written: part for written, part in item.items() if written != key}
                merges, place = MergePrinter(inner), path.to(Value(Code(index), "integer"))
                loop = PrintedLoop(
                    current, inner, name, index, each, all_of(same, merges.applies(rest, each))
                )
                edits.append(loop.concatenate(merges._object(rest, each, place, shape)))
            if not anchors_in(item):
                absent = code.every(current.code, name, negate(same))
                additions.append(when(absent, operation("add", path.to(0), self._whole(item))))
        return in_turn([*edits, *reversed(additions)])

    def _is_named(self, inner: Printer, item: Json, each: Value, key: str) -> Code:
        if isinstance(item, dict) and key not in item:
            return code.truth(anchors_in(item))
        own = inner.field(each, key) if isinstance(item, dict) else each
        wanted = inner.plain(parse_template(item[key] if isinstance(item, dict) else item))
        if wanted.is_constant:
            inner.compared(own, wanted.constant)
        if anchors_in(item) and isinstance(wanted.constant, str) and wildcard.has_wildcard(wanted.constant):
            return like(own.or_else("").code, wanted.constant)
        return all_of(own.present, relate(own.code, "==", wanted.code))

    def _the_element(
        self, loop: PrintedLoop, item: Json, current: Value, path: Pointer, shape: Shape
    ) -> Code:
        """The loop's list is this one, so each item is its own element."""
        source = field_path(parsed(current.code.text))
        listed = list(map(field_path, summands(parsed(loop.items.code.text))))
        # Names are distinct across a Pod's lists, so a condition on the name selects from no other.
        by_condition = f"({shape.patch_key})" in item and source in listed
        if not source or (listed != [source] and not by_condition):
            raise Unprintable(
                "a foreach patch is converted only if it is for the list that the foreach goes through"
            )
        rest = {
            written: part
            for written, part in item.items()
            if split_anchor(written)[1] != (shape.patch_key or "name")
        }
        merges, place = MergePrinter(loop.printer), path.to(Value(Code(loop.index), "integer"))
        selected = replace(
            loop, items=current, admitted=all_of(loop.admitted, merges.applies(rest, loop.element))
        )
        return selected.concatenate(merges._object(rest, loop.element, place, shape))

    def for_elements(self, patch: Json, current: Value, path: Pointer, shape: Shape) -> Code:
        """Follow a loop's patch down to its list."""
        if isinstance(patch, list):
            return when(current.present, self._list(patch, current.sure(), path, shape))
        if not isinstance(patch, dict) or any(split_anchor(key)[0] is not Anchor.NONE for key in patch):
            raise Unprintable("a foreach patch is converted only if it edits the element itself")
        return in_turn(
            [
                self.for_elements(inner, self._field(current, key), path.to(key), shape.field(key))
                for key, inner in patch.items()
            ]
        )

    def patch(self, patch: Json, subject: Value, shape: Shape) -> Code:
        return self._object(patch, subject, Pointer(), shape) if patch else NO_ITEMS


def _names_the_element(item: Json, key: str) -> bool:
    written = (item.get(key) or item.get(f"({key})")) if isinstance(item, dict) else None
    wanted = tree.Chain(tree.Name("element"), tree.Field(tree.Literal(key)))
    node = parse_template(written) if isinstance(written, str) else None
    return isinstance(node, tree.Variable) and node.expression in (wanted, tree.Expand(wanted))


def _as_optional(value: Value) -> Code:
    return branch(
        value.present, code.call("optional.of", code.call("dyn", value.code)), Code("optional.none()")
    )
