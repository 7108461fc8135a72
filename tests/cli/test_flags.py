import argparse

import pytest

from ostiary.cli import adopt, create, jp
from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.main import COMMANDS, main, parse_flags
from ostiary.model.errors import UsageError
from tests.support.command import ostiary


def parsed(words, **environment):
    parser = FlagParser(argparse.ArgumentParser())
    parser.add("-p", "--port", type=int, default=1)
    parser.add("--audit-warn", action="store_true")
    parser.group("network")("--host", action="append")
    values = vars(parser.parse(words, environment)[0])
    del values["typed"]
    return values


def test_flags_read_the_environment():
    found = parsed([], OSTIARY_PORT="2", OSTIARY_AUDIT_WARN="true", OSTIARY_HOST="a,b")
    assert found == {"port": 2, "audit_warn": True, "host": ["a", "b"]}


def test_a_written_flag_beats_the_environment():
    found = parsed(
        ["-p3", "--audit-warn=false", "--host=c"], OSTIARY_PORT="2", OSTIARY_AUDIT_WARN="1", OSTIARY_HOST="a"
    )
    assert found == {"port": 3, "audit_warn": False, "host": ["c"]}


def test_the_variable_that_kubernetes_sets_for_a_service_is_not_a_flag():
    assert parsed([], OSTIARY_PORT="tcp://127.0.0.1:443")["port"] == 1


def test_a_switch_takes_only_true_or_false():
    with pytest.raises(UsageError, match='OSTIARY_AUDIT_WARN is "maybe"'):
        parsed([], OSTIARY_AUDIT_WARN="maybe")


def test_a_misspelt_command_gets_a_suggestion(capsys):
    assert main(["aply"]) == 2
    assert 'did you mean "apply"' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "field", "value"),
    [
        ("--shadow --shadow=false", "shadow", False),
        ("--shadow=false --shadow", "shadow", True),
        ("--gatekeeper=false", "gatekeeper", False),
        ("--no-gatekeeper=false", "gatekeeper", True),
        ("--no-gatekeeper --gatekeeper=true", "gatekeeper", True),
    ],
)
def test_a_server_takes_the_last_value_of_a_switch(words, field, value, monkeypatch):
    monkeypatch.setattr("ostiary.process.logs.start_logging", lambda level: None)
    assert getattr(parse_flags("serve", ["--cluster", *words.split()]), field) is value


def test_the_namespaces_of_exceptions_count_in_file_mode_too(capsys):
    parse_flags("serve", ["policies", "--exception-namespace=shop"])
    assert "flag not used" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("variable", "words"),
    [
        ("OSTIARY_KUBECONFIG", "migrate absent.yaml"),
        ("OSTIARY_WORKERS", "bench absent.yaml --url=https://127.0.0.1"),
        ("OSTIARY_CA", "bench absent.yaml"),
    ],
)
def test_a_default_from_the_environment_is_not_refused_for_having_no_effect(variable, words, monkeypatch):
    monkeypatch.setenv(variable, "2")
    done = ostiary(*words.split())
    assert done.code == 1
    assert "absent.yaml" in done.err


@pytest.mark.parametrize(
    "command",
    [
        *COMMANDS,
        *(f"adopt {name}" for name in adopt.SUBCOMMANDS),
        *(f"jp {name}" for name in jp.SUBCOMMANDS),
        *(f"create {name}" for name in create.SUBCOMMANDS),
    ],
)
def test_each_command_has_help_with_examples(command):
    done = ostiary(*command.split(), "--help")
    assert done.code == 0
    assert done.out.startswith(f"usage: ostiary {command} ")
    assert "examples:" in done.out


@pytest.mark.parametrize(
    ("options", "ending"),
    [
        pytest.param({"default": 4, "help": "at once"}, "at once (default: 4)", id="a number"),
        pytest.param({"default": "1h"}, "(default: 1h)", id="no other help"),
        pytest.param({"default": 20, "help": "wait (default: 20s)"}, "wait (default: 20s)", id="worded"),
        pytest.param({"default": "", "help": "a user"}, "a user", id="empty"),
        pytest.param({"default": object(), "help": "some rows"}, "some rows", id="not as it is typed"),
        pytest.param({"action": "store_true", "help": "quietly"}, "quietly", id="a switch"),
    ],
)
def test_the_help_ends_with_the_default(options, ending):
    parser = argparse.ArgumentParser()
    FlagParser(parser).add("--flag", **options)
    assert parser.format_help().rstrip().endswith(ending)
