"""`ostiary explain`: shows why each rule gave its verdict."""

import argparse
import sys
from contextlib import ExitStack

import msgspec

from ostiary.cli.flags.evaluation import add_evaluation_flags, input_paths, warn_of_unread_flags
from ostiary.cli.flags.parser import FlagParser
from ostiary.model.errors import InputError, UsageError
from ostiary.tools.explaining.causes import explain
from ostiary.tools.explaining.text import as_text
from ostiary.tools.offline.admitter import Judgement
from ostiary.tools.offline.loading import Inputs, load_inputs
from ostiary.tools.terminal import wants_colour, warn

EXAMPLES = """examples:
  ostiary explain policies/ -r pod.yaml
  ostiary explain policy.yaml -r pod.yaml -e exceptions/ -s request.operation=UPDATE
  ostiary explain policy.yaml -r review.json -o json
  ostiary explain --cluster -n shop -r deployment/web       a live object, and the cluster's policies
  ostiary explain policies/ --recording traffic/ --uid 705ab4f5-6393-11e8-b7cc-42010a800002

The output quotes the values that policies read, except a Secret's. The exit code is 0 whatever the verdicts.
"""


def configure(parser: FlagParser) -> None:
    add_evaluation_flags(parser)
    add = parser.group("cluster")
    add("-c", "--cluster", action="store_true", help="explain live objects; -r gives NAME or KIND/NAME")
    add("--kubeconfig", metavar="FILE", help="(default: as kubectl finds it)")
    add("--context", help="the kubeconfig's context")
    parser.only_with("--cluster", "--kubeconfig", "--context")
    parser.add("--recording", metavar="FOLDER", help="what `ostiary serve --record` wrote")
    parser.add("--uid", help="the recorded review to explain")
    parser.add("-o", "--output-format", choices=("text", "json"), default="text")


def run(arguments: argparse.Namespace) -> int:
    if bool(arguments.recording) != bool(arguments.uid):
        raise UsageError("--recording and --uid go together")
    if arguments.cluster and (arguments.uid or not arguments.resource):
        raise UsageError("with --cluster, name a live object with -r, as in -r deployment/web, and no --uid")
    if not arguments.cluster and not (
        arguments.paths and (arguments.resource or arguments.json or arguments.uid)
    ):
        raise UsageError(
            "name policies, and resources with -r or --json, or a review with --recording and --uid"
        )
    with ExitStack() as cleanup:
        inputs = _load(arguments, cleanup)
        warn_of_unread_flags(inputs, arguments)
        judgements = [_of_recorded_review(inputs, arguments)] if arguments.uid else []
        if arguments.resource and not (inputs.subjects or inputs.faults):
            raise InputError(f"there is no object in {', '.join(arguments.resource)}")
        judgements += map(inputs.admitter().judge, inputs.subjects)
        stories = [explain(answer) for judgement in judgements for answer in judgement.answers]
    if arguments.output_format == "json":
        print(msgspec.json.format(msgspec.json.encode(stories).decode()))
    else:
        print(*as_text(stories, wants_colour(arguments.remove_color)), sep="\n")
    inputs.require_whole()
    return 0


def _load(arguments: argparse.Namespace, cleanup: ExitStack) -> Inputs:
    if not arguments.cluster:
        return load_inputs(input_paths(arguments), cleanup)
    from ostiary.tools.explaining.live import load_live

    return load_live(input_paths(arguments), arguments.kubeconfig, arguments.context, cleanup)


def _of_recorded_review(inputs: Inputs, arguments: argparse.Namespace) -> Judgement:
    from ostiary.tools.explaining.recorded import judge_again, what_was_recorded
    from ostiary.tools.recording.format import find_entry

    entry = find_entry([arguments.recording], arguments.uid, warn)
    print(*what_was_recorded(entry), sep="\n", file=sys.stderr if arguments.output_format == "json" else None)
    return judge_again(entry, arguments.recording, inputs)
