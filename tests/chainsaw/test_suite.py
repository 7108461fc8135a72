from contextlib import contextmanager

from tests.chainsaw.suite import Scenario, run_all


def test_the_other_shards_take_the_scenarios_of_one_that_does_not_start(tmp_path):
    @contextmanager
    def open_cluster(shard):
        if shard == 0:
            raise TimeoutError("no etcd")
        yield None

    ran, scenarios = [], [Scenario(name, "admission", tmp_path) for name in "ab"]
    faults = run_all(
        scenarios, open_cluster, 2, 1, lambda outcome, shard: ran.append((outcome.scenario.name, shard))
    )
    assert (faults, ran) == (["shard 0 failed: no etcd"], [("a", 1), ("b", 1)])
