"""A strategic merge patch as a JSONPatch.

An ApplyConfiguration would be shorter, but Kyverno fails it on any object with a field that its schemas lack.
"""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from ostiary.backends.cel.checks.comparisons import like
from ostiary.backends.cel.checks.loops import PrintedLoop
from ostiary.backends.cel.checks.patterns import MatchCode, PatternPrinter
from ostiary.backends.cel.edits.pointers import Pointer, in_turn, operation, when
from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.expressions.splices import from_marks, with_marks
from ostiary.backends.cel.expressions.values import ANY, Value, settled
from ostiary.backends.cel.text import code
from ostiary.backends.cel.text.code import FALSE, TRUE, Code, all_of, branch, negate, relate
from ostiary.backends.cel.text.syntax import field_path, parsed, summands
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.ir.edits.templates import EDITED, MergePatch
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.tree import Node
from ostiary.lang.pattern.merge import parse_patch
from ostiary.lang.pattern.patches import ListPatch, ObjectPatch, Patch, ValuePatch
from ostiary.lang.pattern.tree import Anchor, Late, Slot
from ostiary.model import wildcard
from ostiary.model.merge_keys import Shape
from ostiary.model.values import Json


def print_merge(printer: Printer, edit: MergePatch, shape: Shape, loop: PrintedLoop | None = None) -> Code:
    """With a loop, the patch is its body, and the operations are those for all of its elements."""
    slots = [each.tree for each in edit.slots]
    patch, subject = _opened(edit.patch, slots), printer.name("request.object")
    if not isinstance(patch, ObjectPatch):
        raise Unprintable("a patchStrategicMerge is converted only if it is written as an object")
    merges = _MergePrinter(printer, slots)
    if loop:
        return merges.for_elements(loop, patch, subject, Pointer(), shape)
    return when(merges.applies(patch, subject), merges.object(patch, subject, Pointer(), shape))


def _opened(patch: Patch, slots: list[Node]) -> Patch:
    """An object with variables in its keys is one slot. Make it a patch, whose keys have marks for them."""
    match patch:
        case Slot(position) if isinstance(slots[position], tree.MapOf):
            return _opened(parse_patch(_outline(slots[position], slots)), slots)
        case ListPatch(items):
            return replace(patch, items=tuple(_opened(each, slots) for each in items))
        case ObjectPatch() if patch.directive is not None:
            raise Unprintable("the directive $patch is not converted")
        case ObjectPatch() if patch.listings:
            raise Unprintable(f"the directive {next(iter(patch.listings))} is not converted")
        case ObjectPatch():
            return replace(patch, fields={key: _opened(each, slots) for key, each in patch.fields.items()})
    return patch


def _outline(template: Node, slots: list[Node]) -> Json:
    match template:
        case tree.Literal(value):
            return value
        case tree.ListOf(items):
            return [_outline(each, slots) for each in items]
        case tree.MapOf(keys, values):
            return {
                with_marks(key, slots): _outline(each, slots) for key, each in zip(keys, values, strict=True)
            }
    slots.append(template)
    return Slot(len(slots) - 1)


def _anchors_in(patch: Patch) -> frozenset[Anchor]:
    return patch.anchors if isinstance(patch, ObjectPatch | ListPatch) else frozenset()


def _selects_only(patch: Patch) -> bool:
    """Tell whether a patch only edits the list items that it selects, and so makes nothing that is absent."""
    if isinstance(patch, ListPatch):
        return bool(patch.items) and all(map(_anchors_in, patch.items))
    if isinstance(patch, ObjectPatch):
        return bool(patch.fields or patch.guards) and all(map(_selects_only, patch.fields.values()))
    return False


def _name_in(item: ObjectPatch, key: str) -> ValuePatch | Slot | None:
    """What an item of a list gives as its merge key, other than as a default."""
    found = None if key in item.defaults else item.fields.get(key)
    return found if isinstance(found, ValuePatch | Slot) else None


def _without(item: ObjectPatch, key: str) -> ObjectPatch:
    return replace(item, fields={name: each for name, each in item.fields.items() if name != key})


def _is_text(patch: Patch) -> bool:
    return isinstance(patch, ValuePatch) and isinstance(patch.value, str)


class _MergePrinter(Struct, frozen=True):
    printer: Printer
    slots: Sequence[Node]

    def applies(self, patch: Patch, current: Value) -> Code:
        """The conditions outside lists, and the global ones within."""
        if isinstance(patch, ListPatch):
            inner, name, item = self.printer.each_of(current)
            wanted = (each for each in patch.items if Anchor.GLOBAL in _anchors_in(each))
            tests = [self._within(inner).applies(each, item) for each in wanted]
            return all_of(*(code.some(current.or_else([]).code, name, test) for test in tests))
        if not isinstance(patch, ObjectPatch):
            return TRUE
        tests, patterns = [], PatternPrinter(self.printer, self.slots)
        for guard in patch.guards:
            value = self._field(current, guard.key)
            tests.append(
                patterns.match(guard.pattern, value, MatchCode(FALSE)).matched
                if guard.pattern
                else value.present
            )
        return all_of(
            *tests, *(self.applies(each, self._field(current, key)) for key, each in patch.fields.items())
        )

    def object(self, patch: ObjectPatch, current: Value, path: Pointer, shape: Shape) -> Code:
        """For an object that is present."""
        lists = []
        for key, inner in patch.fields.items():
            name = self._key(key)
            value, place = self.printer.field(current, name), path.to(name)
            if key in patch.defaults:
                absent = replace(value, defined=FALSE, optional=None)
                lists.append(
                    when(negate(value.present), self._operations(inner, absent, place, shape.field(key)))
                )
            else:
                lists.append(self._operations(inner, value, place, shape.field(key)))
        return in_turn(lists)

    def for_elements(
        self, loop: PrintedLoop, patch: Patch, current: Value, path: Pointer, shape: Shape
    ) -> Code:
        """Follow a loop's patch down to its list."""
        if isinstance(patch, ListPatch):
            edits = [self._the_element(loop, each, current.sure(), path, shape) for each in patch.items]
            needs_it = loop.items.code.text == current.code.text  # Then its absence is the loop's error.
            return when(TRUE if needs_it else current.present, in_turn(edits))
        if not isinstance(patch, ObjectPatch) or patch.guards or patch.defaults:
            raise Unprintable("a foreach patch is converted only if it edits the element itself")
        return in_turn(
            [
                self.for_elements(
                    loop, each, self._field(current, key), path.to(self._key(key)), shape.field(key)
                )
                for key, each in patch.fields.items()
            ]
        )

    def _within(self, printer: Printer) -> "_MergePrinter":
        return replace(self, printer=printer)

    def _key(self, key: str) -> Value:
        return self.printer.value(from_marks(key, self.slots))

    def _field(self, current: Value, key: str) -> Value:
        return self.printer.field(current, self._key(key))

    def _template(self, patch: ValuePatch | Slot) -> Node:
        return self.slots[patch.position] if isinstance(patch, Slot) else tree.Literal(patch.value)

    def _operations(self, patch: Patch, current: Value, path: Pointer, shape: Shape) -> Code:
        """For a place whose parent is present."""
        if isinstance(patch, ValuePatch | Slot):
            return self._scalar(patch, current, path)
        if _selects_only(patch):
            return when(current.present, self._merged(patch, current.sure(), path, shape))
        whole = operation("add", path, self._whole(patch))
        if isinstance(patch, ListPatch) and not shape.patch_merges:
            return whole
        return branch(current.present, self._merged(patch, current.sure(), path, shape), whole)

    def _merged(self, patch: ObjectPatch | ListPatch, current: Value, path: Pointer, shape: Shape) -> Code:
        if isinstance(patch, ObjectPatch):
            return self.object(patch, current, path, shape)
        return self._list(patch, current, path, shape)

    def _scalar(self, patch: ValuePatch | Slot, current: Value, path: Pointer) -> Code:
        value = settled(self.printer.bind(**{EDITED: current}).value(self._template(patch)))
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

    def _whole(self, patch: Patch) -> Code:
        """What a patch makes where there was nothing."""
        if isinstance(patch, ListPatch):
            plain = [each for each in patch.items if not _anchors_in(each)]
            return code.list_of(list(map(self._whole, plain)), all(map(_is_text, plain)))
        if not isinstance(patch, ObjectPatch):
            return self.printer.plain(self._template(patch)).code
        made = {
            key: each
            for key, each in patch.fields.items()
            if each != ValuePatch(None) and not _selects_only(each)
        }
        keys = [self._key(key).code for key in made]
        filled = [
            settled(self.printer.value(self._template(each))) if isinstance(each, Slot) else None
            for each in made.values()
        ]
        if any(value and value.present is not TRUE for value in filled):
            pairs = (
                f"?{key}: {_as_optional(value)}"
                if value and value.present is not TRUE
                else f"{key}: dyn({self._whole(each)})"
                for key, value, each in zip(keys, filled, made.values(), strict=True)
            )
            return Code("{" + ", ".join(pairs) + "}")
        return code.map_of(keys, list(map(self._whole, made.values())), all(map(_is_text, made.values())))

    def _list(self, patch: ListPatch, current: Value, path: Pointer, shape: Shape) -> Code:
        """Items are edited where they stand, and then new ones go first."""
        key, edits, additions = shape.patch_key or "name", [], []
        for item in patch.items:
            inner, name, each = self.printer.each_of(current)
            inner, index = inner.fresh("i")
            merges = self._within(inner)
            same = merges._is_named(item, each, key)
            if isinstance(item, ObjectPatch):
                rest = _without(item, key) if _name_in(item, key) else item
                loop = PrintedLoop(current, inner, name, index, each, same)
                edits.append(merges._each_selected(loop, rest, path, shape))
            if not _anchors_in(item):
                absent = code.every(current.code, name, negate(same))
                additions.append(when(absent, operation("add", path.to(0), self._whole(item))))
        return in_turn([*edits, *reversed(additions)])

    def _each_selected(self, loop: PrintedLoop, item: ObjectPatch, path: Pointer, shape: Shape) -> Code:
        selected = replace(loop, admitted=all_of(loop.admitted, self.applies(item, loop.element)))
        place = path.to(Value(Code(loop.index), "integer"))
        return selected.concatenate(self.object(item, loop.element, place, shape))

    def _is_named(self, item: Patch, each: Value, key: str) -> Code:
        written = _name_in(item, key) if isinstance(item, ObjectPatch) else item
        if not isinstance(written, ValuePatch | Slot):
            return code.truth(_anchors_in(item))
        own = self.printer.field(each, key) if isinstance(item, ObjectPatch) else each
        wanted = self.printer.plain(self._template(written))
        if wanted.is_constant:
            self.printer.compared(own, wanted.constant)
        if _anchors_in(item) and isinstance(wanted.constant, str) and wildcard.has_wildcard(wanted.constant):
            return like(own.or_else("").code, wanted.constant)
        return all_of(own.present, relate(own.code, "==", wanted.code))

    def _the_element(
        self, loop: PrintedLoop, item: Patch, current: Value, path: Pointer, shape: Shape
    ) -> Code:
        """The loop's list is this one, so each item is its own element."""
        key = shape.patch_key or "name"
        if not (isinstance(item, ObjectPatch) and self._names_the_element(item, key)):
            raise Unprintable("a foreach patch is converted only if it names the element by its merge key")
        source = field_path(parsed(current.code.text))
        listed = list(map(field_path, summands(parsed(loop.items.code.text))))
        # Names are distinct across a Pod's lists, so a condition on the name selects from no other.
        by_condition = any(each.key == shape.patch_key for each in item.guards) and source in listed
        if not source or (listed != [source] and not by_condition):
            raise Unprintable(
                "a foreach patch is converted only if it is for the list that the foreach goes through"
            )
        rest = replace(_without(item, key), guards=tuple(each for each in item.guards if each.key != key))
        return self._within(loop.printer)._each_selected(replace(loop, items=current), rest, path, shape)

    def _names_the_element(self, item: ObjectPatch, key: str) -> bool:
        conditions = (
            each.pattern for each in item.guards if (each.anchor, each.key) == (Anchor.CONDITION, key)
        )
        written = _name_in(item, key) or next(conditions, None)
        node = self.slots[written.position] if isinstance(written, Slot | Late) else None
        wanted = tree.Chain(tree.Name("element"), tree.Field(tree.Literal(key)))
        return isinstance(node, tree.Variable) and node.expression == wanted


def _as_optional(value: Value) -> Code:
    return branch(
        value.present, code.call("optional.of", code.call("dyn", value.code)), Code("optional.none()")
    )
