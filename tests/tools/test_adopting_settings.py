"""What `ostiary adopt` carries over from the old engine's flags and objects, and what it names as lost."""

import pytest

from ostiary.cluster.installation import Installation
from ostiary.cluster.policy_watch import PolicySource
from ostiary.documents.document import Document
from ostiary.facts.files import FileFacts
from ostiary.tools.adopting.deployments import main_container
from ostiary.tools.adopting.looking.draft import settings_from
from ostiary.tools.adopting.looking.drift import drift
from ostiary.tools.adopting.looking.policies import PolicyInventory, called_services, policy_concerns
from ostiary.tools.adopting.looking.values import draft_values
from ostiary.tools.adopting.release import Release
from tests.support.chart import CHART, helm
from tests.support.command import write
from tests.support.old_engines import EmptyCluster, gatekeeper, inventory, kyverno
from tests.support.samples import thing

MIRROR = "https://tuf.example.com"
REGISTRY = {"defaultRegistry": "registry.example.com", "enableDefaultRegistryMutation": "false"}
FLAGS = ("--registryCredentialHelpers=default, amazon,other", "--enableTuf", f"--tufMirror={MIRROR}")


def drafted(engine):
    return draft_values(EmptyCluster(), engine, None, [])


def ids(concerns):
    return {each.id for each in concerns} - {"", "setting:kube-system"}


async def test_logins_trust_and_the_default_registry_reach_the_chart(tmp_path):
    draft = await drafted(kyverno(*FLAGS, f"--tufRoot={MIRROR}/1.root.json", data=REGISTRY))
    assert ids(draft.concerns) == set()
    assert "Not carried" not in str(draft.concerns)
    rendered = helm("template", CHART, f"--values={write(tmp_path / 'values.yaml', draft.values)}").stdout
    for flag in ("--registry-provider=amazon", f"--tuf-mirror={MIRROR}", f"--tuf-root={MIRROR}/1.root.json"):
        assert rendered.count(f'"{flag}"') == 2
    assert all(f'"{key}": "{value}"' in rendered for key, value in REGISTRY.items())


@pytest.mark.parametrize(
    ("flags", "lost"),
    [
        (["--enableTuf", "--tufRoot=/etc/root.json"], {"flag:tufRoot"}),
        (["--enableTuf", "--tufRootRaw=e30="], {"flag:tufRoot"}),
        (["--enableTuf", "--tufMirror=file:///mirror"], {"flag:tufMirror"}),
        (["--enableTuf=false", "--tufRoot=/etc/root.json"], set()),
        (["--imagePullSecrets=own,shop/theirs"], {"rights:shop/theirs"}),
    ],
)
async def test_a_flag_that_cannot_be_carried_is_a_finding(flags, lost):
    assert ids((await drafted(kyverno(*flags))).concerns) == lost


async def test_mounted_authorities_and_a_proxy_from_a_secret_are_findings():
    engine = kyverno()
    main_container(engine.judge).update(
        env=[{"name": "https_proxy", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}],
        volumeMounts=[{"name": "ca", "mountPath": "/etc/ssl/certs/ca-certificates.crt"}],
    )
    assert ids((await drafted(engine)).concerns) == {"setting:proxy", "setting:caCertificates"}


async def test_the_other_flags_of_every_deployment_are_named():
    engine = gatekeeper("--operation=webhook", "--exempt-namespace=a", "--log-denies")
    engine.deployments.append(gatekeeper("--operation=audit", "--audit-from-cache").judge)
    texts = [each.text for each in (await drafted(engine)).concerns]
    assert "Not carried over from Gatekeeper's flags: audit-from-cache, log-denies" in texts


async def test_an_installation_that_lost_them_is_told():
    engine = kyverno(*FLAGS, data=REGISTRY)
    draft, where = await drafted(engine), Installation("ostiary", "ostiary")

    def found(settings, *flags):
        release = Release(kyverno(*flags).judge, None, PolicySource(("ostiary",), True), settings, [])
        return ids(drift(release, where, engine, draft))

    flags = ("--registry-provider=amazon", f"--tuf-mirror={MIRROR}")
    assert found(draft.settings(), *flags) == set()
    assert found(settings_from({"webhooks": draft.values["config"]["webhooks"]})) == {
        "flag:registry-provider",
        "flag:tuf-mirror",
        *(f"setting:{key}" for key in REGISTRY),
    }


def test_a_providers_address_is_allowed_and_its_differences_are_named():
    spec = {"url": "https://images.tools.svc:8443/check"}
    provider = thing("externaldata.gatekeeper.sh/v1beta1", "Provider", "images", spec=spec)
    found = PolicyInventory([], [Document(provider)])
    assert called_services(found) == {"Provider/images": ["https://images.tools.svc:8443"]}
    assert ids(policy_concerns(found, gatekeeper(), FileFacts([]))) == {"differs:Provider/images"}


@pytest.mark.parametrize(
    ("engine", "is_idle"),
    [
        (gatekeeper(), False),
        (gatekeeper("--enable-generator-resource-expansion=false"), True),
        (gatekeeper(tag="v3.11.0"), True),
    ],
)
def test_an_expansion_template_is_a_finding_only_where_gatekeeper_leaves_it_idle(engine, is_idle):
    spec = {
        "applyTo": [{"groups": ["apps"], "versions": ["v1"], "kinds": ["Deployment"]}],
        "templateSource": "spec.template",
        "generatedGVK": {"group": "", "version": "v1", "kind": "Pod"},
    }
    found = inventory(thing("expansion.gatekeeper.sh/v1beta1", "ExpansionTemplate", "pods", spec=spec))
    assert not found.stored[0].load_error
    assert ids(policy_concerns(found, engine, FileFacts([]))) == (
        {"differs:ExpansionTemplate/pods"} if is_idle else set()
    )
