"""The forms of the switch that tests/e2e/adopting does not take."""

from types import SimpleNamespace

import pytest
import yaml

from ostiary.cli.adopt import take_over
from ostiary.cluster.installation import Installation
from ostiary.engine.snapshot import Snapshot
from ostiary.kube.transport import ApiError
from ostiary.model.kinds import resource_of
from ostiary.tools.adopting.comparing.dry_runs import DryRuns
from ostiary.tools.adopting.comparing.tally import DifferenceTally
from ostiary.tools.adopting.old_engine import is_muted
from ostiary.tools.adopting.switching.helm import HelmRelease
from ostiary.tools.adopting.switching.steps import StepRunner, SwitchChange
from ostiary.tools.adopting.switching.switch import EngineSwitch
from ostiary.tools.adopting.switching.take_over import take_over_steps
from ostiary.tools.adopting.switching.undo import undo_steps
from tests.support.command import ostiary
from tests.support.old_engines import EmptyCluster, gatekeeper, inventory, kyverno
from tests.support.samples import pod, thing

HELM = HelmRelease(Installation("ostiary", "ostiary"), None, None)


class SyncedGatekeeper(EngineSwitch):
    """As a GitOps tool keeps it: its own manifests, with the patches that are in the folder."""

    def __init__(self, folder):
        super().__init__(EmptyCluster(), HELM, "Gatekeeper")
        self.file = folder / "gatekeeper-patches.yaml"

    async def engine(self):
        engine = gatekeeper()
        kind = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")
        engine.configurations.append(thing(*kind, "g", webhooks=[{"name": "validation.gatekeeper.sh"}]))
        for patch in yaml.safe_load_all(self.file.read_text() if self.file.exists() else ""):
            if patch["kind"] == "Deployment":
                engine.judge["spec"] |= patch["spec"]
                engine.judge["metadata"] |= patch["metadata"]
            else:
                engine.configurations[0]["webhooks"] = patch["webhooks"]
        return engine

    async def state(self):
        engine = await self.engine()
        return engine.judge["spec"]["replicas"], is_muted(engine.resource_webhooks()[0])


async def test_gitops_files_keep_gatekeeper_muted_for_as_long_as_it_is_stopped(tmp_path, capsys):
    switch, runner = SyncedGatekeeper(tmp_path), StepRunner(False, tmp_path, 0)
    found = SimpleNamespace(staying=[], inventory=inventory(), draft=SimpleNamespace(values={}))
    _, *stopping = (each for each in take_over_steps(switch, found) if isinstance(each, SwitchChange))
    undoing = undo_steps(switch, waits=False)
    for steps, state in ((stopping, (3, True)), (stopping, (0, True)), (undoing, (3, True))):
        assert not await runner.run(steps)
        assert await switch.state() == state
    assert not await runner.run(undoing)
    assert "Step 2 is yours: stop applying gatekeeper-patches.yaml" in capsys.readouterr().out
    switch.file.unlink()
    assert await runner.run(undoing)


@pytest.mark.parametrize(
    ("replicas", "code", "words"),
    [(1, 0, "Both engines enforce"), (0, 1, "nothing enforces ClusterPolicy/odd")],
)
def test_a_policy_that_stays_needs_the_old_engine_running(monkeypatch, replicas, code, words):
    found = SimpleNamespace(
        staying=["ClusterPolicy/odd"],
        engine=kyverno(replicas=replicas),
        inventory=inventory(),
        draft=SimpleNamespace(values={}),
    )
    switch = EngineSwitch(EmptyCluster(), HELM, "Kyverno")
    assert not [
        each for each in take_over_steps(switch, found) if "Mute" in each.intent or "Scale" in each.intent
    ]
    cluster = SimpleNamespace(wait=lambda steps: steps.close() or True)
    trial = SimpleNamespace(standing=[], found=found, switch=switch, cluster=cluster)
    monkeypatch.setattr(take_over, "run_trial", lambda *_: trial)
    done = ostiary("adopt", "take-over")
    assert done.code == code
    assert words in done.out + done.err


def test_a_dry_run_that_reaches_no_engine_gives_its_reason():
    def create(resource, body, dry_run=False):
        if dry_run:
            raise ApiError(404, 'namespaces "shop" not found')
        return {"status": {"userInfo": {}}}

    cluster = SimpleNamespace(client=SimpleNamespace(create=create), wait=lambda value: value)
    runs = DryRuns(cluster, kyverno(), Snapshot(()), set(), None, DifferenceTally())
    assert '"shop" not found' in runs.compare(resource_of("v1", "Pod"), pod("a", "shop"), "it")
