import contextlib

import aiohttp
import pytest
from playwright.async_api import expect

from ostiary.reporting.dashboard.gateways import summed
from ostiary.reporting.dashboard.views import ExceptionRow, PolicyRow, State
from ostiary.reporting.entries import Entry
from ostiary.reporting.store import ReportSubject, Store
from tests.support.browser import in_browser
from tests.support.sample_dashboard import dashboard_of, sample_gateways, sample_state

HTML = '<img src=x onerror="document.title=1"><script>document.title=2</script><b>bold</b>'
TOKEN = "0123456789abcdef"


@contextlib.asynccontextmanager
async def opened(browser, state, token=""):
    """A page on the dashboard, which must throw nothing and ask nobody else for anything."""
    async with dashboard_of(state, sample_gateways(), token).serving("127.0.0.1", 0) as port:
        page, faults, root = await browser.new_page(), [], f"http://127.0.0.1:{port}/"
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(root) or faults.append(request.url))
        await page.goto(root)
        yield page
        await page.close()
        assert faults == []


def small_state():
    store = Store()
    for name, namespace, result in [
        ("a", "shop", "fail"),
        ("b", "shop", "pass"),
        ("c", "bank", "pass"),
        ("d", "bank", "pass"),
    ]:
        entry = Entry("limits", "memory", "kyverno", result, f"{name} has no limit", severity="high")
        store.put(ReportSubject("v1", "Pod", namespace, name, f"uid-{name}"), [entry])
    return State(store, [PolicyRow("ClusterPolicy", "limits", "kyverno", ("Audit",))], [], "idle")


def row(page, text):
    return page.get_by_role("row").filter(has_text=text)


@in_browser
async def test_the_overview_leads_down_to_an_object_and_its_message(browser):
    async with opened(browser, small_state()) as page:
        await expect(page.locator(".figure")).to_have_text(["75%", "1", "1", "99.81%"])
        for name, share in (("shop", "50%"), ("bank", "100%"), ("limits", "75%"), ("high", "75%")):
            await expect(row(page, name).get_by_role("cell").nth(2)).to_have_text(share)
        await page.get_by_role("link", name="shop").click()
        await expect(page.locator(".pager")).to_contain_text("of 1")
        await page.get_by_role("link", name="shop/a").click()
        await expect(page.get_by_role("heading")).to_have_text("Pod shop/a")
        await expect(row(page, "memory")).to_contain_text("a has no limit")


@in_browser
async def test_search_filters_and_pages(browser):
    async with opened(browser, sample_state()) as page:
        await page.get_by_role("link", name="Results").click()
        await page.get_by_label("result", exact=True).select_option("skip")
        await expect(page.locator(".pager")).to_contain_text("50 of 160")
        await page.get_by_role("searchbox").fill("MONITORING node-exporter")
        await page.keyboard.press("Enter")
        await expect(page.locator(".pager")).to_contain_text("50 of 70")
        await page.get_by_role("link", name="Next").click()
        await expect(page.locator("tbody tr")).to_have_count(20)


@in_browser
async def test_policies_show_mode_and_cost_and_exceptions_their_expiry_and_use(browser):
    async with opened(browser, sample_state()) as page:
        await page.get_by_role("link", name="Policies").click()
        await expect(row(page, "disallow-privileged")).to_contain_text("Enforce")
        await expect(row(page, "require-limits")).to_contain_text("11 µs")
        await page.get_by_role("link", name="Exceptions").click()
        await expect(row(page, "debug-session")).to_contain_text("expired2 days ago3 days ago0")
        await expect(row(page, "billing-migration")).to_contain_text("in 4 days")
        await page.get_by_role("link", name="billing-migration").click()
        await expect(page.locator(".pager")).to_contain_text("of 90")


@in_browser
async def test_html_stays_text_on_every_page(browser):
    store = Store()
    store.put(
        ReportSubject("v1", HTML, HTML, HTML, "uid"),
        [Entry(HTML, HTML, "kyverno", "fail", HTML, HTML, properties=((HTML, HTML),))],
    )
    policy = PolicyRow(HTML, HTML, "kyverno", ("Audit",), category=HTML, problem=HTML)
    async with opened(
        browser, State(store, [policy], [ExceptionRow(HTML, (HTML,))], "idle", 0, [HTML])
    ) as page:
        root = page.url
        pages = {
            "": "By namespace",
            "results": "1 of 1",
            "object?uid=uid": "compliant",
            "policies": "Mode",
            "exceptions": "Expires",
        }
        for address, landmark in pages.items():
            await page.goto(f"{root}#/{address}")
            await expect(page.locator("main")).to_contain_text(landmark)
            await expect(page.locator("tbody").first).to_contain_text(HTML)
            assert await page.locator("main img, main script, main b").count() == 0
        assert await page.title() == "Ostiary"


@in_browser
async def test_with_a_token_nothing_shows_until_it_is_given(browser):
    async with opened(browser, small_state(), TOKEN) as page:
        await page.get_by_label("Token").fill("wrong")
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("heading")).to_have_text("That is not the token")
        await page.get_by_label("Token").fill(TOKEN)
        await page.keyboard.press("Enter")
        await expect(page.locator(".figure").first).to_have_text("75%")


@pytest.mark.parametrize(
    ("token", "method", "path", "headers", "status"),
    [
        ("", "GET", "api/overview", {"Host": "localhost:8000"}, 200),
        ("", "GET", "api/overview", {"Host": "[::1]:8000"}, 200),
        ("", "GET", "api/overview", {"Host": "elsewhere.example"}, 403),
        ("", "POST", "api/overview", {}, 405),
        ("", "GET", "api/results?offset=-1", {}, 400),
        ("", "GET", "api/objects/unknown", {}, 404),
        (TOKEN, "GET", "api/results", {}, 401),
        (TOKEN, "GET", "api/gateways", {"Authorization": "Bearer é"}, 401),
        (
            TOKEN,
            "GET",
            "api/objects/uid-a",
            {"Authorization": f"Bearer {TOKEN}", "Host": "dashboard.example"},
            200,
        ),
    ],
)
async def test_who_is_answered(token, method, path, headers, status):
    async with (
        dashboard_of(small_state(), {}, token).serving("127.0.0.1", 0) as port,
        aiohttp.request(method, f"http://127.0.0.1:{port}/{path}", headers=headers) as reply,
    ):
        assert reply.status == status


def test_gateways_counts_add_up_and_the_worst_burn_counts():
    def page(reviews, burn):
        return (
            f'ostiary_slo_reviews_total{{slo="latency"}} {reviews}\n'
            f'ostiary_slo_burn_rate{{slo="latency",window="5m"}} {burn}\n'
            'ostiary_policy_results_total{policy_kind="Policy",policy="a/b",rule="r",result="pass"} 4\n'
            'ostiary_policy_seconds_total{policy_kind="Policy",policy="a/b",rule="r"} 0.5\n'
        )

    found = summed([page(10, 3), page(5, 1)])
    assert found["objectives"] == {"latency": {"reviews": 15, "good": 0, "burn": {"5m": 3}}}
    assert found["costs"] == [{"kind": "Policy", "name": "a/b", "results": 8, "seconds": 1}]
