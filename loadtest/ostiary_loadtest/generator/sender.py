"""Sends one process's share of a job, each request when it is due whatever became of the earlier ones."""

from array import array
from collections.abc import Callable
from itertools import islice
from time import perf_counter, process_time
from uuid import uuid4

import gevent

from ostiary_loadtest.answers import UID_LENGTH, Judge
from ostiary_loadtest.generator.connection import Response
from ostiary_loadtest.generator.pool import Exchange, Fault, Pool
from ostiary_loadtest.job import Batch, Case, Endpoint, Job, RequestOutcome
from ostiary_loadtest.schedule import arrivals

_MAX_IN_FLIGHT = 10_000
_MAX_EXAMPLE_LENGTH = 400
_SENDS_PER_TURN = 16
_TICK_SECONDS = 0.1


class Sender:
    def __init__(self, job: Job, report: Callable[[Batch], None]) -> None:
        self._job = job
        self._report = report
        self._pool = Pool(job.endpoint, self._finished)
        self._heads = [_http_head(job.endpoint, case) + case.head for case in job.cases]
        self._judge = Judge().judge
        self._uid_prefix = str(uuid4())[:-12]
        self._rows = array("d")
        self._examples: dict[int, str] = {}
        self._zero = self._warmup_cpu = 0.0

    def run(self, share: int, shares: int) -> None:
        load = self._job.load
        self._pool.open(load.connections)
        self._zero, self._warmup_cpu = perf_counter() + load.warmup_seconds, process_time()
        ticker = gevent.spawn(self._tick)
        for turn, (number, (due, fresh)) in enumerate(islice(enumerate(arrivals(load)), share, None, shares)):
            if turn % _SENDS_PER_TURN == 0 and self._clock() > due:
                gevent.sleep(1e-6)  # Answers must be read even while we are behind.
            while (wait := due - self._clock()) > 0:
                gevent.sleep(wait)
            self._send(number, due, -wait, fresh)
        while self._pool.in_flight or self._clock() < load.seconds:
            gevent.sleep(0.01)
        ticker.kill()
        self._pool.close()
        self._flush(last=True)

    def _clock(self) -> float:
        return perf_counter() - self._zero

    def _uid(self, number: int) -> str:
        return f"{self._uid_prefix}{number:012x}"

    def _send(self, number: int, due: float, lag: float, fresh: bool) -> None:
        timeout, index = self._job.endpoint.patience, number % len(self._heads)
        request = b"".join((self._heads[index], self._uid(number).encode(), self._job.cases[index].tail))
        exchange = Exchange(number, due, lag, request, self._zero + due + lag + timeout, fresh)
        if lag > timeout:
            self._finished(exchange, (RequestOutcome.UNSENT, "the generator was a whole timeout behind"))
        elif self._pool.in_flight >= _MAX_IN_FLIGHT:
            self._finished(
                exchange, (RequestOutcome.UNSENT, f"{_MAX_IN_FLIGHT:,} others were awaiting answers")
            )
        else:
            self._pool.submit(exchange)

    def _finished(self, exchange: Exchange, answer: Response | Fault) -> None:
        latency, index = self._clock() - exchange.due, exchange.number % len(self._heads)
        case = self._job.cases[index]
        if isinstance(answer, tuple):
            outcome, fault = answer
        elif (status := answer.get_code()) == 200:
            outcome, fault = self._judge(case, self._uid(exchange.number), answer.body, answer.unevaluated)
        else:
            outcome, fault = (
                RequestOutcome.HTTP_STATUS,
                f"HTTP {status}: {answer.body.decode(errors='replace')}",
            )
        taken = latency - exchange.lag
        if (
            taken > self._job.endpoint.timeout
            and not isinstance(answer, tuple)
            and outcome is not RequestOutcome.WRONG
        ):
            outcome, fault = RequestOutcome.TIMEOUT, f"answered only after {taken * 1000:,.1f} ms"
        elif case.error and outcome is RequestOutcome.OK:
            outcome, fault = RequestOutcome.POLICY_ERROR, case.error
        if (
            exchange.due < 0 and outcome is not RequestOutcome.WRONG
        ):  # A wrong verdict counts even in the warm-up.
            return
        self._rows.extend((max(exchange.due, 0.0), latency, exchange.lag, outcome, index))
        if fault and outcome not in self._examples:
            text = f"{case.name}: {fault}"[:_MAX_EXAMPLE_LENGTH]
            self._examples[int(outcome)] = " ".join(
                "".join(c if c.isprintable() else " " for c in text).split()
            )

    def _tick(self) -> None:
        """Give up on late answers, and report each second from the end of the warm-up."""
        gevent.sleep(-self._clock() % _TICK_SECONDS)
        second = 0
        while True:
            self._pool.expire()
            if self._clock() >= second:
                if second == 0:
                    self._warmup_cpu = process_time()
                second = int(self._clock()) + 1
                self._flush()
            gevent.sleep(_TICK_SECONDS)

    def _flush(self, last: bool = False) -> None:
        rows, self._rows = self._rows, array("d")
        cpu_seconds = process_time() - self._warmup_cpu
        self._report(Batch(self._clock(), rows.tobytes(), self._examples, cpu_seconds, last))


def _http_head(endpoint: Endpoint, case: Case) -> bytes:
    host = endpoint.server_name or endpoint.host
    query = (
        "" if "timeout=" in case.path else f"{'&' if '?' in case.path else '?'}timeout={endpoint.patience}s"
    )
    return (
        f"POST {case.path}{query} HTTP/1.1\r\nHost: {f'[{host}]' if ':' in host else host}:{endpoint.port}\r\n"
        f"User-Agent: ostiary-bench\r\nContent-Length: {len(case.head) + UID_LENGTH + len(case.tail)}\r\n"
        "Accept: application/json, */*\r\nContent-Type: application/json\r\n\r\n"
    ).encode()
