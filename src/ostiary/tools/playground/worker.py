"""The process that judges: a line of JSON in, a line out. The kernel holds it to its limits."""

import resource
import signal
import sys
from contextlib import suppress

import msgspec

from ostiary.model.nesting import allow_deep_objects
from ostiary.tools.playground.judging import observe
from ostiary.tools.playground.messages import OUT_OF_MEMORY, Experiment


def main(cpu_seconds: float, memory_bytes: int) -> int:
    allow_deep_objects()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # A lower limit is in force already.
        resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    for line in sys.stdin.buffer:
        # With no handler, the timer's signal ends the process even within a call into C.
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        try:
            reply = msgspec.json.encode(observe(msgspec.json.decode(line, type=Experiment)))
        except MemoryError:
            return OUT_OF_MEMORY
        signal.setitimer(signal.ITIMER_PROF, 0)
        sys.stdout.buffer.write(reply + b"\n")
        sys.stdout.buffer.flush()
    return 0


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]), int(sys.argv[2])))
