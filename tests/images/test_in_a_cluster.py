"""Signed and unsigned Pods, through the real API server."""

import pytest

from tests.support.api_client import ApiError, wait_for
from tests.support.cel_policies import resource
from tests.support.control_plane import ControlPlane
from tests.support.installation import Installation
from tests.support.signed_images import NO_LOG, pod_of

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def api(signed):
    values = {"gateway.workers": 1, "imageSecrets": ["key"], "insecureRegistries": [signed.host]}
    with ControlPlane() as plane, Installation(plane, namespace="ostiary", values=values):
        plane.api.create(resource("Secret", "key", "ostiary", stringData={"cosign.pub": signed.key}))
        yield plane.api


@pytest.mark.parametrize(("kind", "form"), [("classic", "tags"), ("cel", "bundles")])
def test_an_unsigned_pod_is_denied_and_a_signed_one_is_pinned(signed, api, kind, form):
    def create(name, image):
        try:
            return api.create(pod_of(image) | {"metadata": {"generateName": name, "namespace": "default"}})
        except ApiError as error:
            return str(error)

    if kind == "classic":
        body = signed.classic({"keys": {"secret": {"name": "key"}} | NO_LOG}, imageReferences=["*/tags:*"])
        denial = "no signatures found"
    else:
        body, denial = signed.cel(matchImageReferences=[{"glob": "*/bundles:*"}]), "Policy rule failed"
    api.create(body)
    unsigned, good = signed.image(form, "unsigned"), signed.image(form, "signed")
    wait_for(lambda: denial in create("unsigned", unsigned), "the unsigned Pod to be denied")
    stored = wait_for(lambda: isinstance(found := create("signed", good), dict) and found, "the signed Pod")
    assert stored["spec"]["containers"][0]["image"] == signed.pinned(form, "signed")
    if kind == "classic":
        path = f"/api/v1/namespaces/default/pods/{stored['metadata']['name']}/ephemeralcontainers"
        stored["spec"]["ephemeralContainers"] = [{"name": "debug", "image": unsigned}]
        with pytest.raises(ApiError, match=denial):
            api.request("PUT", path, stored)
        stored["spec"]["ephemeralContainers"] = [{"name": "debug", "image": good}]
        assert api.request("PUT", path, stored)["spec"]["ephemeralContainers"][0]["image"] == signed.pinned(
            form, "signed"
        )
