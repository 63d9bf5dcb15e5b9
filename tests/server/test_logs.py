from tests.cluster import eventually
from webhook import __version__


def test_a_replica_logs_its_version_its_settings_and_when_it_became_ready(gangkeeper):
    first = gangkeeper.log()[0]
    assert (first["message"], first["version"]) == ("gangkeeper serve is starting", __version__)
    assert first["flags"]["namespace"] == gangkeeper.release.namespace
    assert first["values"]["defaults"]["scheduler"] == "volcano"
    [ready] = eventually(lambda: [line for line in gangkeeper.log() if line["message"] == "ready"])
    assert ready["time"] >= first["time"]
