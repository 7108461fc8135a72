"""Carries out a load test's plan, and judges the result."""

import signal
import sys
from contextlib import ExitStack
from datetime import UTC, datetime

from msgspec.structs import replace

from ostiary.model.errors import OstiaryError
from ostiary.tools.terminal import warn
from ostiary_loadtest import usage
from ostiary_loadtest.checks import check_baseline, check_policies, check_search, check_targets
from ostiary_loadtest.generator_process import LoadGenerator
from ostiary_loadtest.job import Job
from ostiary_loadtest.local_gateway import costliest_policies, local_gateway
from ostiary_loadtest.measurement import measure
from ostiary_loadtest.options import BenchOptions
from ostiary_loadtest.plan import make_plan
from ostiary_loadtest.report import Report, Run
from ostiary_loadtest.rule_metrics import read_rule_counts, rules_between
from ostiary_loadtest.search import find_max
from ostiary_loadtest.text_report import LiveProgress
from ostiary_loadtest.tls import check_reachable


def load_test(options: BenchOptions) -> Report:
    plan = make_plan(options)
    started = datetime.now(UTC).isoformat(timespec="seconds")
    endpoint = plan.endpoint
    pid, metrics_url = (options.pid, options.metrics_url) if endpoint else (None, None)
    progress = LiveProgress(sys.stderr)
    with ExitStack() as stack:
        # As Ctrl-C does, SIGTERM stops the gateway and the generator too.
        stack.callback(
            signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler)
        )
        if endpoint:
            check_reachable(endpoint)
        if pid and not usage.measure(pid).memory_mib:
            raise OstiaryError(f"process {pid} does not exist, or is not yours to measure; check --pid")
        if metrics_url:
            costliest_policies(metrics_url)
        generator = stack.enter_context(
            LoadGenerator(options.processes, options.remote_processes, options.listen)
        )
        if endpoint is None:
            flags = [f"--workers={options.workers}"] if options.workers else []
            flags += [f"--allow-http={url}" for url in options.allow_http or ()]
            gateway = stack.enter_context(local_gateway(options.paths, flags))
            endpoint, pid, metrics_url = (
                replace(gateway.endpoint, timeout=plan.timeout),
                gateway.pid,
                gateway.metrics_url,
            )
        stack.callback(progress.clear)
        job = Job(endpoint, plan.load, plan.cases)
        counts_before = read_rule_counts(metrics_url) if metrics_url else {}
        sent: set[float] = set()  # A short run does not come to every case.

        def run_at(per_second: float) -> Run:
            load = replace(job.load, per_second=per_second)
            measured = measure(generator, replace(job, load=load), pid, progress)
            sent.update(measured.samples.case)
            return measured.run

        if options.find_max:
            search, run = find_max(run_at, plan.load.per_second, plan.targets)
        else:
            search, run = None, run_at(plan.load.per_second)
        try:
            costliest = costliest_policies(metrics_url) if metrics_url else []
            rules = rules_between(counts_before, read_rule_counts(metrics_url)) if metrics_url else []
        except OstiaryError as error:  # The gateway may not have survived, and the figures still count.
            warn(str(error))
            costliest, rules = [], []
    checks = check_targets(run, plan.targets)
    checks += check_policies(plan.policies, len(plan.unmatched_policies), rules, plan.targets)
    if search:
        checks += check_search(search, plan.baseline.search if plan.baseline else None, options.tolerance)
    elif plan.baseline:
        checks += check_baseline(run, plan.baseline.run, options.tolerance)
    return Report(
        passed=all(check.passed for check in checks),
        started=started,
        subject=plan.subject,
        traffic=plan.traffic,
        reviews=len(sent),
        verdicts_checked=sum(plan.cases[int(index)].allowed is not None for index in sent),
        targets=plan.targets,
        checks=checks,
        run=run,
        costliest=costliest,
        search=search,
        rules=rules,
        unmatched_policies=plan.unmatched_policies,
        screen=plan.screen,
    )
