"""Passes messages from one task of the controller to the others."""

import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")


class Topic(Generic[T]):
    """Calls each subscriber with each message. A subscriber must not block."""

    def __init__(self) -> None:
        self._subscribers: list[Callable[[T], None]] = []
        self._waits: list[Callable[[T], Awaitable[None]]] = []

    @contextmanager
    def held_back_by(self, wait: Callable[[T], Awaitable[None]]) -> Iterator[None]:
        """Make `publish_when_ready` wait for this, so that a full queue slows the publisher."""
        self._waits.append(wait)
        try:
            yield
        finally:
            self._waits.remove(wait)

    async def publish_when_ready(self, message: T) -> None:
        for wait in list(self._waits):
            await wait(message)
        self.publish(message)

    @contextmanager
    def subscribed(self, subscriber: Callable[[T], None]) -> Iterator[None]:
        self._subscribers.append(subscriber)
        try:
            yield
        finally:
            self._subscribers.remove(subscriber)

    def publish(self, message: T) -> None:
        for subscriber in self._subscribers:
            try:
                subscriber(message)
            except Exception:
                log.exception("a subscriber failed")
