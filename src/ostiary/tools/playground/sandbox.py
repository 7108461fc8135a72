"""Has experiments judged one at a time in a process of their own, which is replaced when one goes too far."""

import asyncio
import signal
import sys
from contextlib import suppress

import msgspec

from ostiary.tools.playground.messages import OUT_OF_MEMORY, Experiment, Observation

CPU_SECONDS = 5.0
MEMORY_BYTES = 512 * 1024 * 1024
_MAX_REPLY_BYTES = 8 * 1024 * 1024


class Sandbox:
    def __init__(self, cpu_seconds: float = CPU_SECONDS) -> None:
        self._cpu_seconds = cpu_seconds
        self._turn = asyncio.Lock()
        self._process: asyncio.subprocess.Process | None = None

    async def observe(self, experiment: Experiment) -> bytes:
        """An Observation, as JSON."""
        async with self._turn:
            if self._process is None or self._process.returncode is not None:
                self._process = await self._start()
            process = self._process
            assert process.stdin is not None
            assert process.stdout is not None
            process.stdin.write(msgspec.json.encode(experiment) + b"\n")
            try:
                return await process.stdout.readuntil()
            except asyncio.IncompleteReadError:
                obstacle = self._cause(await process.wait())
            except asyncio.LimitOverrunError:
                await self.close()
                obstacle = (
                    f"Stopped: the result is larger than {_MAX_REPLY_BYTES >> 20} MiB. Try fewer objects."
                )
            return msgspec.json.encode(Observation(obstacle=obstacle))

    async def close(self) -> None:
        if self._process is not None:
            with suppress(ProcessLookupError):
                self._process.kill()
            assert self._process.stdout is not None
            await self._process.stdout.read()  # Waiting would not end while output is unread.
            await self._process.wait()

    async def _start(self) -> asyncio.subprocess.Process:
        return await asyncio.create_subprocess_exec(
            *(
                sys.executable,
                "-P",
                "-m",
                f"{__package__}.worker",
            ),  # -P: import nothing from the user's folder
            *(str(self._cpu_seconds), str(MEMORY_BYTES)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            limit=_MAX_REPLY_BYTES,
            start_new_session=True,  # Ctrl-C is for the server.
        )

    def _cause(self, exit_code: int) -> str:
        if exit_code == -signal.SIGPROF:
            return f"Stopped: this takes more than {self._cpu_seconds:g} s of CPU. Try less of it."
        # Some libraries in C crash when they are refused memory.
        if exit_code in (OUT_OF_MEMORY, -signal.SIGSEGV, -signal.SIGABRT):
            return (
                f"Stopped: this seems to need more than {MEMORY_BYTES >> 20} MiB of memory. Try less of it."
            )
        return "Stopped: the evaluation ended unexpectedly. The terminal may say why."
