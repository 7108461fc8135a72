"""The no-op webhook, the gateway's peer: aiohttp on uvloop over TLS, parsing each review and allowing it.

python -m benchmarks.noop_webhook --tls-cert FILE --tls-key FILE [--port 0] prints its port once it listens.
"""

import argparse
import asyncio
import ssl
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import orjson
import uvloop
from aiohttp import web


@contextmanager
def noop_webhook(certificate: Path | str, key: Path | str) -> Iterator[int]:
    """Run the webhook in a process of its own, and yield its loopback port. Every path answers."""
    command = [sys.executable, __file__, f"--tls-cert={certificate}", f"--tls-key={key}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout is not None
            yield int(process.stdout.readline())
        finally:
            process.terminate()


async def _allow(request: web.Request) -> web.Response:
    review = orjson.loads(await request.read())
    response = {"uid": review["request"]["uid"], "allowed": True}
    body = orjson.dumps(
        {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
    )
    return web.Response(body=body, content_type="application/json")


async def _serve(arguments: argparse.Namespace) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(arguments.tls_cert, arguments.tls_key)
    application = web.Application(client_max_size=8 << 20)
    application.router.add_post("/{path:.*}", _allow)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", arguments.port, ssl_context=context, backlog=4096).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tls-cert", required=True)
    parser.add_argument("--tls-key", required=True)
    parser.add_argument("--port", type=int, default=0)
    uvloop.run(_serve(parser.parse_args()))
