"""Real shells, on a terminal, complete a line when Tab is pressed."""

import os
import select
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.needs import program

PATIENCE = 60
# Each shell's flags, and the lines of its start-up file that the help suggests.
SHELLS = {
    "bash": (["--norc", "-i"], "source <(ostiary completion bash)"),
    "zsh": (["-f", "-i"], "autoload -U compinit; compinit -u -D; source <(ostiary completion zsh)"),
    "fish": (["--no-config", "-i"], "ostiary completion fish | source"),
}
# What is typed before Tab, and the words that the command then gets.
LINES = {
    "expl": "explain",
    "apply --audit-w": "apply --audit-warn",
    "lint --fail-on nev": "lint --fail-on never",
    "apply -r deploy": "apply -r deployment.yaml",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_shell_completes_commands_flags_choices_and_files(shell, tmp_path):
    flags, start_up = SHELLS[shell]
    (tmp_path / "deployment.yaml").touch()
    screen, terminal = os.openpty()
    environment = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "TERM": "dumb" if shell == "fish" else "xterm",  # Or else fish waits for the terminal's answers.
    }
    process = subprocess.Popen(
        [program(shell), *flags],
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        cwd=tmp_path,
        env=environment,
        preexec_fn=lambda: os.login_tty(0),
    )
    os.close(terminal)

    def output_of(keys):
        """Type a command, and return what it wrote."""
        result, shown, deadline = tmp_path / "result", b"", time.monotonic() + PATIENCE
        result.unlink(missing_ok=True)
        os.write(screen, f"{keys} > result\r".encode())
        while not (result.exists() and result.read_text()):
            assert time.monotonic() < deadline, shown
            if select.select([screen], [], [], 0.02)[0]:
                shown += os.read(screen, 65536)
        return result.read_text().strip()

    try:
        assert output_of(f"{start_up}; echo ready") == "ready"
        # Ctrl-A and Ctrl-E go to the line's start and end, so that the line is printed and not run.
        completed = {typed: output_of(f"ostiary {typed}\t\x01echo \x05") for typed in LINES}
    finally:
        process.kill()
        process.wait()
        os.close(screen)
    assert completed == {typed: f"ostiary {words}" for typed, words in LINES.items()}
