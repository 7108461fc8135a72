import argparse

import pytest

from ostiary.cli.flags.values import UsageError, apply_environment
from ostiary.cli.main import main


def parsed(words, **environment):
    parser = argparse.ArgumentParser()
    parser.add_argument("-p", "--port", type=int, default=1)
    parser.add_argument("--audit-warn", action="store_true")
    parser.add_argument("--host", action="append")
    return vars(parser.parse_args(apply_environment(parser, words, environment)))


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
