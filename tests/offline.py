"""What test_network.py runs in a network of its own, from which nothing can leave.

offline.py commands FOLDER    every command that could open a connection
offline.py announce FOLDER    a proxy beyond loopback, found as Home Assistant would find it
"""

import json
import os
import queue
import subprocess
import sys
from pathlib import Path

from conftest import DEMO, invoke, rtspk
from live import PATIENCE, Run
from satellites import Recogniser, Satellite, say

ADDRESS = "192.0.2.1"
BROKER, ENDPOINT, UPSTREAM, PROXY = 1883, 5560, 10300, 10301


def commands():
    model = ["--verifier", path] if (path := os.environ.get("RTSPK_TEST_ENCODER")) else []
    for words in [
        ["demo", "--speed", 0],
        ["enroll", "Ada", DEMO / "Ada.flac"],
        ["speakers", "export", "voices.zip"],
        ["speakers", "import", "voices.zip", "--store", "other"],
        ["keys", "daemon"],
        ["budget"],
        ["export", "c"],
        ["evaluate", "recordings", "--report", "report"],
        ["tune", "recordings", "--seconds", 1, "--method", "knn"],
    ]:
        assert (result := invoke(*words)).exit_code == 0, result.output
    assert rtspk("identify", DEMO / "Ada.flac", *model).returncode == 0  # to its very exit
    Path("config.yaml").write_text("mqtt: {host: 127.0.0.1}")
    with (
        Recogniser(UPSTREAM) as upstream,
        Run("--config", "config.yaml", "--upstream", upstream.uri, *model, endpoint=False) as run,
    ):
        run.logs("taking Wyoming audio")
        assert say(PROXY, bytes(32000))
        assert invoke("status", "--timeout", PATIENCE).exit_code == 0
        assert run.stop() == 0


def announce():
    import zeroconf

    settings = {"wyoming": {"listen": f"tcp://0.0.0.0:{PROXY}", "allow": [ADDRESS]}}
    Path("config.yaml").write_text(json.dumps(settings))
    names = queue.SimpleQueue()
    with Run("--config", "config.yaml") as run, zeroconf.Zeroconf([ADDRESS]) as home:
        service = "_wyoming._tcp.local."
        zeroconf.ServiceBrowser(home, service, [lambda name, **_: names.put(name)])
        found = home.get_service_info(service, names.get(timeout=PATIENCE), 1000 * PATIENCE)
        assert (found.parsed_addresses(), found.port) == ([ADDRESS], PROXY)
        with Satellite(PROXY, ADDRESS) as allowed, Satellite(PROXY) as other:
            allowed.send("describe")
            assert (allowed.read().type, other.read()) == ("info", None)
        run.logs("refused 127.0.0.1")


if __name__ == "__main__":
    os.chdir(sys.argv[2])
    for home in ("HOME", "XDG_DATA_HOME"):
        os.environ[home] = sys.argv[2]
    for words in [
        "link set lo up multicast on",
        f"address add {ADDRESS}/24 dev lo",
        f"route add default dev lo src {ADDRESS}",
    ]:
        subprocess.check_call(["ip", *words.split()])
    {"commands": commands, "announce": announce}[sys.argv[1]]()
