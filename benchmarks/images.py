"""What verifying images costs: in a burst, once cached, and cold beside `cosign verify`."""

import asyncio
import contextlib
import time
from functools import partial
from pathlib import Path

import aiohttp
import msgspec
import orjson

from benchmarks.driving import pod_policy, scratch, write_policies, wrk
from benchmarks.harness import Report, interleave
from ostiary.facts.images import ImageFacts
from ostiary.images.settings import ImageSettings
from ostiary.model.image_demand import Demand, Proofs, Signer
from ostiary.model.lookups import ImageCheck, Question
from ostiary_loadtest.answers import UID_LENGTH
from ostiary_loadtest.traffic.mix import pod_samples
from tests.support.gateway import Gateway, review_of, serving
from tests.support.signed_images import FORMATS, SignedImages, pod_of, signing_in

_BURST = 500


class _Body(msgspec.Struct):
    """A review around its uid, as `wrk` takes it."""

    head: bytes
    tail: bytes


def run(report: Report) -> None:
    with scratch() as folder, signing_in(folder) as signed:
        for form in FORMATS:
            signed.push(form, "signed")
            signed.sign(form, "signed")
        _through_gateways(report, signed, folder)
        _cold(report, signed)


def _through_gateways(report: Report, signed: SignedImages, folder: Path) -> None:
    policies = {
        "none": pod_policy("plain", "object.spec.containers.all(c, c.image != '')"),
        "verifyImages": signed.classic(),
        "ImageValidatingPolicy": signed.cel(),
    }
    review = orjson.loads(orjson.dumps(pod_samples(1, violating=0)[0].review))
    spec = review["request"]["object"]["spec"]
    for container in spec["containers"] + spec.get("initContainers", []):
        container["image"] = signed.pinned("tags", "signed")
    # One client's 500 handshakes take longer than the API server's would.
    flags = "--workers=1", "--read-timeout=2m", f"--insecure-registry={signed.host}"
    with contextlib.ExitStack() as stack:
        gateways = {
            name: stack.enter_context(serving(write_policies(folder / f"{name}.json", [body]), *flags))
            for name, body in policies.items()
        }
        report.section(f"{_BURST} concurrent Pods of one image, on a cold gateway")
        for name in list(policies)[1:]:
            before = signed.registry.requests_for(".sig")
            allowed = asyncio.run(_burst(gateways[name], signed.pinned("tags", "signed")))
            report.figure(f"{name}: admitted", allowed, at_least=_BURST)
            report.figure(
                f"{name}: verifications", signed.registry.requests_for(".sig") - before, at_least=1, at_most=1
            )

        report.section("A cached review of a pinned Pod, against one by a policy that verifies nothing")
        report.check(
            "every gateway admits it", all(each.validate(review)["allowed"] for each in gateways.values())
        )
        review["request"]["uid"] = "?" * UID_LENGTH
        bodies = [_Body(*orjson.dumps(review).split(b"?" * UID_LENGTH))]
        rates = interleave(
            {name: partial(wrk, each.port, bodies, 2) for name, each in gateways.items()}, rounds=3
        )
        for name, rate in rates.items():
            report.figure(name, rate, "/s")
            if name != "none":
                report.figure(f"{name}: cost", rates["none"] / rate, "x", at_most=2)


async def _burst(gateway: Gateway, image: str) -> int:
    async def allowed(session: aiohttp.ClientSession) -> bool:
        async with session.post(
            f"{gateway.url}/validate?timeout=30s", json=review_of(pod_of(image))
        ) as reply:
            return bool((await reply.json())["response"]["allowed"])

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0, ssl=gateway.tls)) as session:
        return sum(await asyncio.gather(*(allowed(session) for _ in range(_BURST))))


def _cold(report: Report, signed: SignedImages) -> None:
    report.section("A cold check by key, on a new connection; cosign's time includes starting its process")
    demand = msgspec.json.encode(
        Demand(signer=Signer(key=signed.key, proofs=Proofs(ignore_log=True)))
    ).decode()

    async def ours(form: str) -> float:
        started = time.perf_counter()
        async with ImageFacts(ImageSettings((signed.host,))) as images:
            answer = await images.fetch(Question(ImageCheck(signed.pinned(form, "signed"), demand)))
        assert "failure" not in answer, answer
        return (time.perf_counter() - started) * 1000

    def theirs(form: str) -> float:
        started = time.perf_counter()
        flags = "--key=cosign.pub", "--insecure-ignore-tlog", "--trusted-root=empty.json"
        signed.must(
            "verify", *flags, f"--new-bundle-format={form == 'bundles'}", signed.pinned(form, "signed")
        )
        return (time.perf_counter() - started) * 1000

    for form in FORMATS:
        times = interleave(
            {"Ostiary": lambda form=form: asyncio.run(ours(form)), "cosign verify": partial(theirs, form)}
        )
        for name, figure in times.items():
            report.figure(f"{form}: {name}", figure, "ms")
        report.figure(f"{form}: Ostiary over cosign", times["Ostiary"] / times["cosign verify"], "x")
