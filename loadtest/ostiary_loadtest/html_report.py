"""A load test as one HTML page, with no script and nothing to fetch."""

from importlib.resources import files

import jinja2

from ostiary_loadtest.plots import HEIGHT, WIDTH, plots_of
from ostiary_loadtest.report import Report
from ostiary_loadtest.text_report import describe, tables


def to_html(report: Report) -> str:
    source = files("ostiary_loadtest").joinpath("report.html.j2").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.from_string(source).render(
        report=report,
        lines=describe(report),
        tables=tables(report),
        plots=plots_of(report),
        width=WIDTH,
        height=HEIGHT,
    )
