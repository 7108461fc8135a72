import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from ostiary.kube.client import Client
from ostiary.kube.transport import ApiError
from tests.kube.test_config import CONTEXTS, write


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        pytest.param("<html>Sign in</html>", "is not JSON; check the server's address", id="another server"),
        pytest.param('{"kind": "APIVersions"}', "must be 1.27 or later", id="an old API server"),
    ],
)
async def test_a_reply_that_is_no_discovery_is_explained(tmp_path, reply, complaint):
    async def answer(_):
        return web.Response(text=reply)

    async with RawTestServer(answer) as server:
        clusters = {"clusters": [{"name": "c", "cluster": {"server": str(server.make_url(""))}}]}
        async with Client(write(tmp_path / "a", CONTEXTS, clusters, user={"token": "t"})) as client:
            with pytest.raises(ApiError, match=complaint):
                await client.discovery.refresh()
