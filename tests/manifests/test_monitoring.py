"""The alerts under promtool, and the dashboard under a real Prometheus that scrapes a loaded gateway."""

import contextlib
import json
import re
import subprocess
import urllib.parse
import urllib.request
from pathlib import Path

import yaml

from ostiary.starter import starter_folder
from ostiary_loadtest.traffic.mix import cluster_samples
from tests.support.cel_policies import checks, policy, resource
from tests.support.control_plane import free_ports
from tests.support.gateway import serving, wait_for
from tests.support.needs import ROOT, program

FILES = ROOT / "manifests/chart/files"


def test_alerts_fire_and_clear():
    command = [program("promtool"), "test", "rules", Path(__file__).with_name("alerts_test.yaml")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@contextlib.contextmanager
def prometheus(folder, target_port):
    """Yield a function that tells whether a query gives a number."""
    scrape = {"job_name": "ostiary", "static_configs": [{"targets": [f"127.0.0.1:{target_port}"]}]}
    settings = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    config = {"global": settings, "rule_files": [str(FILES / "alerts.yaml")], "scrape_configs": [scrape]}
    (folder / "prometheus.json").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_ports(1)[0]}"
    flags = (
        f"--config.file={folder}/prometheus.json",
        f"--storage.tsdb.path={folder}/data",
        f"--web.listen-address={address}",
    )

    def has_data(query):
        with contextlib.suppress(OSError):
            url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
            with urllib.request.urlopen(url, timeout=30) as reply:
                return any(series["value"][1] != "NaN" for series in json.load(reply)["data"]["result"])

    with subprocess.Popen([program("prometheus"), *flags], stderr=subprocess.DEVNULL) as process:
        try:
            yield has_data
        finally:
            process.kill()


def test_every_query_of_the_dashboard_and_the_rules_has_data(tmp_path):
    panels = json.loads((FILES / "dashboard.json").read_text())["panels"]
    rules = [
        rule
        for group in yaml.safe_load((FILES / "alerts.yaml").read_text())["groups"]
        for rule in group["rules"]
    ]
    queries = [
        *(
            re.sub(r"\$__\w+", "1m", t["expr"]).replace("$job", "ostiary")
            for panel in panels
            for t in panel["targets"]
        ),
        *(rule["record"] for rule in rules if "record" in rule),
        *{name for rule in rules for name in re.findall(r"\bostiary_\w+(?![\w:])(?:\{.*?\})?", rule["expr"])},
    ]
    queries.remove("ostiary_break_glass_deadline_timestamp_seconds")  # It takes a cluster, and a lift.
    looks_up = policy(
        "ValidatingPolicy", validations=checks("resource.Get('v1', 'configmaps', 'shop', 'it') != null")
    )
    (tmp_path / "lookup.json").write_text(json.dumps([looks_up, resource("ConfigMap")]))
    samples = cluster_samples(20, violating=0.3)

    with (
        serving(starter_folder(), tmp_path / "lookup.json") as gateway,
        prometheus(tmp_path, gateway.metrics_port) as has_data,
    ):

        def all_have_data():
            for sample in samples:
                gateway.validate(sample.review)
            queries[:] = [query for query in queries if not has_data(query)]
            return not queries

        with contextlib.suppress(AssertionError):
            wait_for(all_have_data)
        assert queries == []
        assert not has_data("ostiary_no_such_metric")
