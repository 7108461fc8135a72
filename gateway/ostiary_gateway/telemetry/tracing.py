"""OpenTelemetry traces, made from finished reviews so that the hot path knows nothing of them."""

import random

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ostiary_gateway.telemetry.observers import FinishedReview

_PROPAGATOR = TraceContextTextMapPropagator()


class ReviewTracer:
    """An observer. It follows the API server's sampling decision, and takes `share` of other reviews."""

    def __init__(self, endpoint: str, share: float) -> None:
        self._share = share
        self._provider = TracerProvider(resource=Resource.create({"service.name": "ostiary"}))
        url = endpoint.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(url, timeout=2)))
        self._tracer = self._provider.get_tracer("ostiary")

    def __call__(self, finished: FinishedReview) -> None:
        parent = _PROPAGATOR.extract({"traceparent": finished.trace_parent})
        # A header that is not valid counts as none.
        if not trace.get_current_span(parent).get_span_context().is_valid and random.random() >= self._share:
            return
        header, start = finished.header, int(finished.arrived * 1e9)
        end = start + int(finished.seconds * 1e9)
        attributes: dict[str, str | bool] = {
            "admission.request.uid": header.uid,
            "admission.request.kind": header.kind.kind,
            "admission.request.namespace": header.namespace or "",
            "admission.request.name": header.name or "",
            "admission.request.operation": header.operation,
            "admission.response.allowed": finished.allowed,
        }
        span = self._tracer.start_span(
            f"POST {finished.path}", parent, trace.SpanKind.SERVER, attributes, start_time=start
        )
        if finished.evaluated:
            inside, sent = trace.set_span_in_context(span), start + int(finished.queued_seconds * 1e9)
            self._tracer.start_span("queue", inside, start_time=start).end(sent)
            work = {"evaluation.seconds": finished.evaluation_seconds, "lookups": len(finished.lookups)}
            self._tracer.start_span("evaluate", inside, attributes=work, start_time=sent).end(end)
        span.end(end)

    def close(self) -> None:
        self._provider.shutdown()
