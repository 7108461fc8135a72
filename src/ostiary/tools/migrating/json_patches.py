"""`patchesJson6902` as a JSONPatch, which is stricter: parents must be added, and only what exists removed."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from ostiary.dialects.classic.json_patches import parse_operations
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.tree import Node
from ostiary.model.fields import Field
from ostiary.model.patch import split_pointer
from ostiary.tools.migrating import code
from ostiary.tools.migrating.code import TRUE, Code, Unconvertible, literal, negate, relate
from ostiary.tools.migrating.context import declared
from ostiary.tools.migrating.pointers import Pointer, in_turn, operation, when
from ostiary.tools.migrating.translator import Translator
from ostiary.tools.migrating.values import Value, constant

_LAST = "lastIndex"


class JsonPatches(Struct, frozen=True):
    """`made` holds the paths that earlier operations are sure to have left in place."""

    translator: Translator
    subject: Value
    made: set[str]
    before_loop: list[Code] | None = None  # within a loop, for the parents that all of its elements share

    def operations(self, field: Field) -> Code:
        parsed = parse_operations(field)
        if parsed is None or not isinstance(parsed[0], tree.Literal | tree.ListOf):
            raise Unconvertible("variables supply the structure of patchesJson6902")
        items = parsed[0].items if isinstance(parsed[0], tree.ListOf) else map(tree.Literal, parsed[0].value)
        return in_turn(
            [
                each
                for at, item in enumerate(items)
                for each in self._operation(_parts(item), untouched=at == 0 and self.before_loop is None)
            ]
        )

    def _operation(self, parts: dict[str, Node], *, untouched: bool) -> Iterator[Code]:
        """With `untouched`, no earlier operation can have changed the length of a list."""
        name = self.translator.value(parts["op"]).constant
        if name not in ("add", "remove", "replace", "copy", "move"):
            raise Unconvertible("of JSON Patch, add, remove, replace, copy and move are converted")
        steps = self._steps(parts["path"])
        current, path, shared = self.subject, Pointer(), True
        for at, step in enumerate(steps):
            last = at == len(steps) - 1
            if step.constant == -1 and last and name == "add":
                step = constant("-")
            elif step.constant == -1 and name == "add" and untouched:
                step = self._last_index(current)
            elif step.is_constant and step.kind == "integer" and step.constant < 0:
                raise Unconvertible(
                    "of negative indexes, only -1 in an add is converted: at the path's end, or in the first operation"
                )
            current, path, shared = self._within(current, step), path.to(step), shared and step.is_constant
            looped = any(each.kind == "integer" and not each.is_constant for each in steps[at:])
            if not (last or looped) and name in ("add", "copy", "move") and path.code.text not in self.made:
                following = steps[at + 1]
                empty = literal([] if following.kind == "integer" or following.constant == "-" else {})
                parent = when(negate(current.present), operation("add", path, empty))
                self.made.add(path.code.text)
                if shared and self.before_loop is not None:
                    self.before_loop.append(parent)
                else:
                    yield parent
        value = self.translator.plain(parts["value"]) if "value" in parts else None
        if value and value.is_constant:
            self.translator.compared(current, value.constant)
        source = self._pointer(parts["from"]) if "from" in parts else None
        written = operation(name, path, value.code if value else None, source)
        if name == "remove":
            yield when(TRUE if path.code.text in self.made else current.present, written)
            self.made.difference_update([each for each in self.made if each.startswith(path.code.text[:-1])])
        else:
            if name == "replace" and path.code.text not in self.made and current.present is not TRUE:
                # To the API server a replace may add; reading the field keeps its absence an error.
                yield operation("test", path, current.code)
            yield written
            self.made.add(path.code.text)

    def _last_index(self, items: Value) -> Value:
        """In an empty list, that of the item which the add will make."""
        size = code.call("size", items.or_else([]).code)
        index = code.branch(relate(size, ">", literal(0)), Code(f"{size} - 1", code.Level.SUM), literal(0))
        return declared(self.translator, _LAST, Value(index, "integer", label=_LAST))

    def _within(self, parent: Value, step: Value) -> Value:
        if step.kind != "integer" and step.constant != "-":
            return self.translator.field(parent, step)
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

    def _pointer(self, node: Node) -> Pointer:
        pointer = Pointer()
        for step in self._steps(node):
            pointer = pointer.to(step)
        return pointer

    def _steps(self, node: Node) -> list[Value]:
        """Variables in a path are taken to stand within one step each."""
        steps: list[list[Node]] = []
        for part in node.parts if isinstance(node, tree.Text) else [node]:
            if not isinstance(part, tree.Literal):
                if not steps:
                    raise Unconvertible("a path that starts with a variable is not converted")
                steps[-1].append(part)
                continue
            first, *rest = split_pointer("/" + part.value)
            if first:
                steps[-1].append(tree.Literal(first))
            steps += [[tree.Literal(text)] if text else [] for text in rest]
        return [self._step(parts) for parts in steps]

    def _step(self, parts: list[Node]) -> Value:
        alone = self.translator.value(parts[0]) if len(parts) == 1 else None
        if alone and alone.kind == "integer":
            return alone
        text = self.translator.value(tree.Text(tuple(parts)))
        return (
            constant(int(text.constant))
            if text.is_constant and text.constant.removeprefix("-").isdecimal()
            else text
        )


def _parts(item: Node) -> dict[str, Node]:
    if isinstance(item, tree.Literal):
        return {key: tree.Literal(value) for key, value in item.value.items()}
    if not isinstance(item, tree.MapOf) or not all(isinstance(key, tree.Literal) for key in item.keys):
        raise Unconvertible("variables supply the structure of patchesJson6902")
    return {
        key.value: value
        for key, value in zip(item.keys, item.values, strict=True)
        if isinstance(key, tree.Literal)
    }
