"""`patchesJson6902` as a JSONPatch, which is stricter: parents must be added, and only what exists removed."""

from collections.abc import Iterator
from functools import reduce

from msgspec import Struct
from msgspec.structs import replace

from ostiary.backends.cel.edits.pointers import Pointer, in_turn, operation, when
from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.expressions.values import Value, constant
from ostiary.backends.cel.text import code
from ostiary.backends.cel.text.code import TRUE, Code, literal, negate, relate
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.ir.edits.templates import PatchOperations
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.tree import Node
from ostiary.model.patch import split_pointer

_LAST = "lastIndex"


class JsonPatchPrinter(Struct, frozen=True):
    """`made` holds the paths that earlier operations are sure to have left in place.

    The CEL sees the object as it was before any operation. `stale` holds the paths where that may no longer be
    true; one that ends in `/` stands for all below it.
    """

    printer: Printer
    subject: Value
    made: set[str]
    stale: set[str]
    before_loop: list[Code] | None = None  # within a loop, for the parents that all of its elements share

    def operations(self, patch: PatchOperations) -> Code:
        listed = patch.operations.tree
        if patch.unparsed or not isinstance(listed, tree.Literal | tree.ListOf):
            raise Unprintable("variables supply the structure of patchesJson6902")
        items = listed.items if isinstance(listed, tree.ListOf) else map(tree.Literal, listed.value)
        return in_turn(
            [
                each
                for at, item in enumerate(items)
                for each in self._operation(_parts(item), untouched=at == 0 and self.before_loop is None)
            ]
        )

    def _operation(self, parts: dict[str, Node], *, untouched: bool) -> Iterator[Code]:
        """With `untouched`, no earlier operation can have changed the length of a list."""
        name = self.printer.value(parts["op"]).constant
        if name not in ("add", "remove", "replace", "copy", "move"):
            raise Unprintable("of JSON Patch, add, remove, replace, copy and move are converted")
        steps = self._steps(parts["path"])
        current, path, shared = self.subject, Pointer(), True
        for at, step in enumerate(steps):
            last = at == len(steps) - 1
            if step.constant == -1 and last and name == "add":
                step = constant("-")
            elif step.constant == -1 and name == "add" and untouched:
                step = self._last_index(current)
            elif step.is_constant and step.kind == "integer" and step.constant < 0:
                raise Unprintable(
                    "of negative indexes, only -1 in an add is converted: at the path's end, or in the first operation"
                )
            current, path, shared = self._within(current, step), path.to(step), shared and step.is_constant
            looped = any(each.kind == "integer" and not each.is_constant for each in steps[at:])
            if not (last or looped) and name in ("add", "copy", "move") and not self._is_made(path):
                following = steps[at + 1]
                empty = literal([] if following.kind == "integer" or following.constant == "-" else {})
                parent = when(negate(current.present), operation("add", path, empty))
                self.made.add(str(path))
                if shared and self.before_loop is not None:
                    self.before_loop.append(parent)
                else:
                    yield parent
        value = self.printer.plain(parts["value"]) if "value" in parts else None
        if value and value.is_constant:
            self.printer.compared(current, value.constant)
        origin = self._steps(parts["from"]) if "from" in parts else None
        source = None if origin is None else _pointer(origin)
        written = operation(name, path, value.code if value else None, source)
        if name == "remove":
            yield when(TRUE if self._is_made(path) else current.present, written)
            self._changed(steps, shifts=True)
        else:
            if name == "replace" and not self._is_made(path) and current.present is not TRUE:
                # To the API server a replace may add; reading the field keeps its absence an error.
                yield operation("test", path, current.code)
            yield written
            if name == "move" and origin:
                self._changed(origin, shifts=True)
            self._changed(steps, shifts=name != "replace")
            self.made.add(str(path))

    def _is_made(self, path: Pointer) -> bool:
        """If it is not, the object as it was must tell."""
        text = str(path)
        if text not in self.made and any(_covers(each, text) for each in self.stale):
            raise Unprintable(
                f"an operation on {text} depends on an earlier one; put it in a rule of its own"
            )
        return text in self.made

    def _changed(self, steps: list[Value], *, shifts: bool) -> None:
        """With `shifts`, an item was put in or taken out, if the place is in a list."""
        places = {str(_pointer(steps)), f"{_pointer(steps)}/"}
        if shifts and steps and (steps[-1].kind == "integer" or steps[-1].constant == "-"):
            places = {f"{_pointer(steps[:-1])}/"}
        self.stale.update(places)
        self.made.difference_update([text for text in self.made for each in places if _covers(each, text)])

    def _last_index(self, items: Value) -> Value:
        """In an empty list, that of the item which the add will make."""
        size = code.call("size", items.or_else([]).code)
        index = code.branch(
            relate(size, ">", literal(0)), Code(f"{size} - 1", code.Precedence.SUM), literal(0)
        )
        return self.printer.declared(_LAST, Value(index, "integer", label=_LAST))

    def _within(self, parent: Value, step: Value) -> Value:
        if step.kind != "integer" and step.constant != "-":
            return self.printer.field(parent, step)
        item = replace(parent.item(""), code=parent.code.then(f"[{step.code}]"))
        if not step.is_constant and step.label != _LAST:  # A loop's index is of an item that exists.
            return item
        if step.constant == "-":
            return replace(item, defined=code.FALSE)
        items = parent.or_else([]).code
        return replace(
            item,
            defined=relate(code.call("size", items), ">", step.code),
            optional=items.then(f"[?{step.code}]"),
        )

    def _steps(self, node: Node) -> list[Value]:
        """Variables in a path are taken to stand within one step each."""
        steps: list[list[Node]] = []
        for part in node.parts if isinstance(node, tree.Text) else [node]:
            if not isinstance(part, tree.Literal):
                if not steps:
                    raise Unprintable("a path that starts with a variable is not converted")
                steps[-1].append(part)
                continue
            if not isinstance(part.value, str) or not (steps or part.value[:1] in ("", "/")):
                raise Unprintable(f'the path {part.value} must start with "/"')
            first, *rest = split_pointer("/" + part.value)
            if first:
                steps[-1].append(tree.Literal(first))
            steps += [[tree.Literal(text)] if text else [] for text in rest]
        return [self._step(parts) for parts in steps]

    def _step(self, parts: list[Node]) -> Value:
        alone = self.printer.value(parts[0]) if len(parts) == 1 else None
        if alone and alone.kind == "integer":
            return alone
        text = self.printer.value(tree.Text(tuple(parts)))
        return (
            constant(int(text.constant))
            if text.is_constant and text.constant.removeprefix("-").isdecimal()
            else text
        )


def _pointer(steps: list[Value]) -> Pointer:
    return reduce(Pointer.to, steps, Pointer())


def _covers(place: str, path: str) -> bool:
    return path.startswith(place) if place.endswith("/") else path == place


def _parts(item: Node) -> dict[str, Node]:
    if isinstance(item, tree.Literal):
        return {key: tree.Literal(value) for key, value in item.value.items()}
    if not isinstance(item, tree.MapOf) or not all(isinstance(key, tree.Literal) for key in item.keys):
        raise Unprintable("variables supply the structure of patchesJson6902")
    return {
        key.value: value
        for key, value in zip(item.keys, item.values, strict=True)
        if isinstance(key, tree.Literal)
    }
