"""Gives a flag the files that a shell put after its first, as in `apply policies/ -r *.yaml`.

argparse takes them for operands. They may be, as in `apply -r pod.yaml policies/`, so their content decides.
"""

import argparse
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ostiary.cli.flags.parser import TypedFlag
from ostiary.dialects.units import EXCEPTION_KIND, configures_policies
from ostiary.documents.document import Document
from ostiary.documents.files import iterate_files
from ostiary.documents.streaming import stream_documents
from ostiary.model.errors import InputError, UsageError
from ostiary.tools.terminal import warn


def gather_paths(flags: Sequence[TypedFlag], arguments: argparse.Namespace) -> None:
    """Move operands to the flags that they follow. Those flags are repeatable, and take a PATH."""
    if "recordings" in arguments:
        for typed in flags:
            _gather_beside_recordings(typed, arguments)
        return
    if "old" in arguments:
        flags = _gather_old_policies(flags, arguments)
    elif getattr(arguments, "cluster", False):  # -r lists names then.
        flags = [typed for typed in flags if typed.flag.name != "--resource"]
    followers = [(typed, word) for typed in flags for word in typed.followers]
    others_named = len(arguments.paths) > len(followers)
    for typed, word in followers:
        if "://" in word:
            continue
        if word == "-" or Path(word).is_fifo():  # It can be read only once.
            if others_named:
                raise UsageError(f'"{word}" may be policies or more for {typed.spelling}; {_remedy(typed)}')
            continue
        documents = _readable_documents(word)
        policies = [each for each in documents if _belongs_with_policies(each, typed, arguments)]
        if not policies:
            _give(typed, word, arguments)
            if not documents or any(each.kind != "CustomResourceDefinition" for each in documents):
                _remove_last(arguments.paths, word)
        elif others_named:
            if any(each.kind for each in documents if not configures_policies(each)):
                _give(typed, word, arguments)
            warn(f"{word} holds policies, so they are run; {_remedy(typed)}")


def _belongs_with_policies(document: Document, typed: TypedFlag, arguments: argparse.Namespace) -> bool:
    if document.kind == EXCEPTION_KIND and "exception" in arguments:
        return bool(arguments.exceptions_within_policies) and typed.flag.name != "--exception"
    return configures_policies(document) or document.kind == "BenchTargets"


def _gather_old_policies(flags: Sequence[TypedFlag], arguments: argparse.Namespace) -> list[TypedFlag]:
    """Content cannot tell the old policies of `plan` from the new ones. Returns the other flags."""
    old = [(typed, word) for typed in flags if typed.flag.name == "--from" for word in typed.followers]
    if len(arguments.paths) > sum(len(typed.followers) for typed in flags):
        for typed, word in old:
            _give(typed, word, arguments)
            _remove_last(arguments.paths, word)
    elif len(old) > 1:
        raise UsageError("cannot tell the old policies from the new; name the new ones before --from")
    return [typed for typed in flags if typed.flag.name != "--from"]


def _gather_beside_recordings(typed: TypedFlag, arguments: argparse.Namespace) -> None:
    from ostiary.tools.recording.format import PATTERN

    for word in typed.followers:
        if (
            not (Path(word).match(PATTERN) or any(Path(word).rglob(PATTERN)))
            and len(arguments.recordings) > 1
        ):
            _give(typed, word, arguments)
            _remove_last(arguments.recordings, word)


def _readable_documents(path: str) -> list[Document]:
    """One document of each kind. Faults are reported when the files are read for use."""
    with suppress(InputError):
        documents = stream_documents(iterate_files([path]), lambda _: None, lambda _: None)
        return list({(each.api_version, each.kind): each for each in documents}.values())
    return []


def _give(typed: TypedFlag, word: str, arguments: argparse.Namespace) -> None:
    getattr(arguments, typed.flag.action.dest).append(word)


def _remove_last(words: list[str], word: str) -> None:
    del words[len(words) - 1 - words[::-1].index(word)]


def _remedy(typed: TypedFlag) -> str:
    return f"name policies before {typed.spelling}, and anything else with a {typed.spelling} of its own"
