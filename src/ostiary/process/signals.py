"""The signals that stop a command, as events."""

import asyncio
import signal


def on_stop_signal() -> asyncio.Event:
    return _event(signal.SIGTERM, signal.SIGINT)


def on_ctrl_c() -> asyncio.Event:
    """For cutting a drain short. A second SIGTERM must not, since `timeout` and others send it twice."""
    return _event(signal.SIGINT)


def _event(*numbers: int) -> asyncio.Event:
    event = asyncio.Event()
    for number in numbers:
        asyncio.get_running_loop().add_signal_handler(number, event.set)
    return event
