import contextlib

import pytest_asyncio
from aiohttp import web
from playwright.async_api import expect

from ostiary.documents.yaml_writer import dump_yaml
from ostiary.tools.playground.examples import starting_points
from ostiary.tools.playground.server import Playground
from tests.support.browser import in_browser
from tests.support.samples import cel_policy, pod

pytestmark = in_browser
HTML = '<img src=x onerror="document.title=1"><b>bold</b>'


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def url():
    async with Playground(starting_points()).serving(0) as address:
        yield address


@contextlib.asynccontextmanager
async def opened(browser, url, width=1440, **options):
    """The page, which must throw nothing and ask nobody else for anything."""
    page, faults = await browser.new_page(viewport={"width": width, "height": 800}, **options), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "request", lambda request: request.url.startswith(url.split("#")[0]) or faults.append(request.url)
    )
    await page.goto(url)
    yield page
    await page.close()
    assert faults == []


def card(page, title):
    return page.locator(".card").filter(has=page.get_by_role("heading", name=title, exact=True))


async def replace(page, pane, old, new):
    field = page.get_by_label(pane, exact=True)
    await field.fill((await field.input_value()).replace(old, new))


async def test_the_verdict_its_causes_and_its_cost_follow_the_typing(browser, url):
    async with opened(browser, url) as page:
        await expect(page.get_by_role("status")).to_have_text("Denied Pod web")
        await expect(card(page, "What the user is told")).to_contain_text(
            "must come from registry.example.com"
        )
        await expect(card(page, "Why")).to_contain_text("docker.io/library/nginx:latest")
        await expect(card(page, "Cost")).to_contain_text("s of CPU")
        policy, subject = [await page.locator(".pane").nth(at).bounding_box() for at in (0, 1)]
        assert policy["y"] == subject["y"]
        await replace(page, "Object", "docker.io/library", "registry.example.com")
        await expect(page.get_by_role("status")).to_have_text("Allowed Pod web")
        await page.get_by_label("Operation").select_option("DELETE")
        await expect(page.get_by_role("status")).to_contain_text("no rule applies")


async def test_all_of_it_works_by_keyboard_and_a_finding_leads_to_its_line(browser, url):
    async with opened(browser, url, color_scheme="dark") as page:
        await expect(page.get_by_role("status")).to_contain_text("Denied")
        for key in ("Tab", "ArrowDown"):
            await page.keyboard.press(key)
        await expect(page.locator(".diff .added")).to_have_text("+    cost-centre: shop")
        for key in ("Tab", "Tab", "Control+Home", *["ArrowDown"] * 5, "End", "Enter"):
            await page.keyboard.press(key)
        await page.keyboard.type("  matchPolcy: Exact")
        await expect(card(page, "Findings")).to_contain_text('did you mean "matchPolicy"')
        await expect(page.locator(".lines > .error")).to_have_text("    matchPolcy: Exact")
        for name in ("Operation", "Object", "Results"):
            await page.keyboard.press("Tab")
            await expect(page.get_by_label(name, exact=True)).to_be_focused()
        for key in ("Tab", "Enter", "Shift+End", "Delete"):
            await page.keyboard.press(key)
        await expect(page.get_by_role("status")).to_contain_text("Allowed, with changes")


async def test_at_phone_width_nothing_overflows_and_the_verdict_stays_in_sight(browser, url):
    async with opened(browser, url, 360, has_touch=True, is_mobile=True) as page:
        await expect(page.get_by_role("status")).to_contain_text("Denied")
        await replace(page, "Object", "nginx", "x" * 200)
        await expect(card(page, "Why")).to_contain_text("x" * 20)
        await card(page, "Cost").scroll_into_view_if_needed()
        await expect(page.get_by_role("status")).to_be_in_viewport()
        assert await page.evaluate("document.documentElement.scrollWidth") == 360
        for area in await page.locator("textarea").all():
            assert await area.evaluate("area => area.scrollHeight - area.clientHeight") == 0


async def test_edits_outlast_a_reload_and_another_example(browser, url):
    async with opened(browser, url) as page:
        await expect(page.get_by_role("status")).to_contain_text("Denied")
        await replace(page, "Object", "name: web", "name: mine")
        await page.get_by_label("Example").select_option(label="Gatekeeper: require labels, in Rego")
        await page.reload()
        await expect(page.locator("#results")).to_contain_text("Add the label tier.")
        await page.get_by_label("Example").select_option(index=0)
        await expect(page.get_by_role("status")).to_have_text("Denied Pod mine")
        await page.get_by_role("button", name="Reset").click()
        await expect(page.get_by_role("status")).to_have_text("Denied Pod web")


async def test_html_stays_text_in_the_playground(browser, url):
    policy = cel_policy("ValidatingPolicy", "a", validations=[{"expression": "false", "message": HTML}])
    async with opened(browser, url) as page:
        await expect(page.get_by_role("status")).to_contain_text("Denied")
        await page.get_by_label("Policy", exact=True).fill(dump_yaml(policy))
        await page.get_by_label("Object", exact=True).fill(dump_yaml(pod(HTML)))
        await expect(page.get_by_role("status")).to_contain_text(HTML)
        await expect(card(page, "Why")).to_contain_text(HTML)
        assert await page.locator("main img, main b").count() == 0


async def test_without_the_token_the_page_says_where_it_is(browser, url):
    async with opened(browser, url.split("#")[0]) as page:
        await expect(page.get_by_role("status")).to_contain_text("whole address")


async def test_another_site_can_neither_ask_nor_frame_the_playground(browser, url):
    root, token = url.split("#")

    async def framing(_):
        return web.Response(text=f'<iframe src="{url}"></iframe>', content_type="text/html")

    site = web.Application()
    site.router.add_get("/", framing)
    await (runner := web.AppRunner(site, shutdown_timeout=0.1)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    page = await browser.new_page()
    try:
        await page.goto(f"http://127.0.0.1:{runner.addresses[0][1]}/")
        assert await page.frames[1].locator("textarea").count() == 0
        asking = "([url, headers]) => fetch(url, {headers}).then(() => 'read', () => 'refused')"
        headers = {"Authorization": f"Bearer {token}"}
        assert await page.evaluate(asking, [f"{root}api/examples", headers]) == "refused"
    finally:
        await page.close()
        await runner.cleanup()
