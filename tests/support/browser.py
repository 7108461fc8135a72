"""A real browser. Tests that take it are marked `in_browser`."""

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from tests.support.needs import program

QUIET = (
    "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
)
in_browser = pytest.mark.asyncio(loop_scope="module")
expect.set_options(timeout=60_000)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    path = program("chromium")
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=path, args=QUIET.split()) as launched,
    ):
        yield launched
