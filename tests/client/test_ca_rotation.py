"""Both clients follow the file of the cluster's CA, with no restart."""

import asyncio
import json

import pytest

from webhook.api.proxy import ApiProxy
from webhook.cluster.client import Client
from webhook.cluster.endpoint import locate
from webhook.cluster.errors import ApiError
from webhook.model import kinds
from webhook.model.kinds import Ref
from webhook.sandbox.control_plane import ControlPlane

NAMESPACE = Ref(kinds.NAMESPACE, "default")


@pytest.mark.cluster
def test_a_new_authority_is_trusted_and_the_old_one_no_longer(tmp_path, caplog):
    trusted, kubeconfig = tmp_path / "ca.crt", tmp_path / "config"

    async def rotate(plane):
        async with await Client.connect(str(kubeconfig)) as client, ApiProxy(await locate(str(kubeconfig))) as api:
            calls = (lambda: client.get(NAMESPACE), lambda: api.call(plane.token, "GET", NAMESPACE, {}))

            async def expect_trust():
                assert (await calls[0]())["metadata"]["name"] == "default"
                assert (await calls[1]()).status == 200

            async def expect_distrust():
                for call in calls:
                    with pytest.raises(ApiError, match="certificate verify failed"):
                        await call()

            await expect_trust()
            old = trusted.read_bytes()
            plane.stop_api_server()
            for file in plane.state.glob("apiserver.*"):  # The API server then makes a new CA.
                file.unlink()
            await asyncio.to_thread(plane.start_api_server)
            await expect_distrust()
            trusted.write_bytes(plane.ca_file.read_bytes())
            await expect_trust()
            trusted.write_bytes(old[:100])  # A half-written file changes nothing.
            await expect_trust()
            await expect_trust()
            trusted.write_bytes(old)
            await expect_distrust()

    with ControlPlane(crds=()) as plane:
        trusted.write_bytes(plane.ca_file.read_bytes())
        config = json.loads(plane.kubeconfig.read_text())
        config["clusters"][0]["cluster"] = {"server": plane.url, "certificate-authority": str(trusted)}
        kubeconfig.write_text(json.dumps(config))
        asyncio.run(rotate(plane))
    assert caplog.text.count("the previous ones stay") == 1
