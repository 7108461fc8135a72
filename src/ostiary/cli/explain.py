"""`ostiary explain`: shows why each rule gave its verdict."""

import argparse
import sys
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial

import msgspec
from msgspec.structs import replace

from ostiary.cli.flags.evaluation import Inputs, add_evaluation_flags, load_inputs
from ostiary.cli.flags.parser import FlagParser
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.ir.summary import Phase
from ostiary.model.errors import InputError, UsageError
from ostiary.tools.evaluator import Answer
from ostiary.tools.explaining.causes import explain
from ostiary.tools.explaining.text import as_text
from ostiary.tools.inputs.resources import reviewed
from ostiary.tools.terminal import one_line, wants_colour, warn

EXAMPLES = """examples:
  ostiary explain policies/ -r pod.yaml
  ostiary explain policy.yaml -r pod.yaml -e exceptions/ -s request.operation=UPDATE
  ostiary explain policy.yaml -r review.json -o json
  ostiary explain policies/ --recording traffic/ --uid 705ab4f5-6393-11e8-b7cc-42010a800002

The output quotes the values that policies read, except a Secret's. The exit code is 0 whatever the verdicts.
"""


def configure(parser: FlagParser) -> None:
    add_evaluation_flags(parser)
    parser.add("--recording", metavar="FOLDER", help="what `ostiary serve --record` wrote")
    parser.add("--uid", help="the recorded review to explain")
    parser.add("-o", "--output-format", choices=("text", "json"), default="text")


def run(arguments: argparse.Namespace) -> int:
    if bool(arguments.recording) != bool(arguments.uid):
        raise UsageError("--recording and --uid go together")
    if not (arguments.paths and (arguments.resource or arguments.json or arguments.uid)):
        raise UsageError(
            "name policies, and resources with -r or --json, or a review with --recording and --uid"
        )
    with ExitStack() as cleanup:
        inputs = load_inputs(arguments, cleanup)
        answers = _of_recorded_review(inputs, arguments) if arguments.uid else []
        if arguments.resource or arguments.json:
            answers += _of_files(inputs, arguments)
        stories = list(map(explain, answers))
    if arguments.output_format == "json":
        print(msgspec.json.format(msgspec.json.encode(stories).decode()))
    else:
        print(*as_text(stories, wants_colour(arguments.remove_color)), sep="\n")
    inputs.require_whole()
    return 0


def _of_files(inputs: Inputs, arguments: argparse.Namespace) -> list[Answer]:
    if not (inputs.subjects or inputs.faults):
        raise InputError(f"there is no object in {', '.join(arguments.resource)}")
    evaluator = inputs.evaluator()
    return [answer for subject in inputs.subjects for answer in evaluator.evaluate(subject)]


def _of_recorded_review(inputs: Inputs, arguments: argparse.Namespace) -> list[Answer]:
    """Evaluate the review at its own time, with its own lookups, and only for the path that it came to."""
    from ostiary.tools.recording.format import find_entry
    from ostiary.tools.replaying.recorded_facts import RecordedFacts

    entry = find_entry([arguments.recording], arguments.uid, warn)
    when = datetime.fromtimestamp(entry.time, UTC).isoformat(timespec="seconds")
    print(
        f"Recorded at {when} on {entry.path}: {'allowed' if entry.allowed else 'denied'}.",
        *(
            one_line(f"- {each.kind} {each.policy} {each.rule}: {each.status}: {each.message}")
            for each in entry.faults
        ),
        "Secrets were redacted, so a rule that reads them may answer otherwise now.\n",
        sep="\n",
        file=sys.stderr if arguments.output_format == "json" else sys.stdout,
    )
    world = replace(inputs.world, recorded=partial(RecordedFacts, entry), complete=False, now=entry.time)
    subject = reviewed(Field.root(Document(entry.request, arguments.recording)))
    phase = Phase.MUTATE if entry.path.startswith("/mutate") else Phase.VALIDATE
    return replace(inputs, world=world).evaluator().evaluate(subject, only=phase)
