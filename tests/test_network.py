"""What rtspk does on the network, seen in a network namespace that holds nothing else."""

import re
import shutil
import subprocess
import sys

import offline
import pytest
from conftest import need

ALONE = ["unshare", "--map-root-user", "--net"]


@pytest.fixture(autouse=True)
def namespace():
    tools = all(map(shutil.which, ["unshare", "ip", "strace"]))
    need(tools and not subprocess.call([*ALONE, "true"]), "strace, iproute2 and user namespaces")


def test_no_command_opens_a_connection_that_its_settings_do_not_name(shared, tmp_path):
    """strace also sees what libraries do outside Python, and their look-ups of names."""
    for reader in sorted((shared / "corpus/test/speech").iterdir())[:4]:
        (folder := tmp_path / "recordings" / reader.name).mkdir(parents=True)
        for file in sorted(reader.glob("*/*"))[:8]:
            shutil.copy(file, folder)
    trace = ["strace", "--seccomp-bpf", "-f", "-qq", "-o", tmp_path / "trace", "-e", "signal=none"]
    trace += ["-e", "trace=connect,sendto,sendmsg,sendmmsg,getsockname"]
    subprocess.check_call([*ALONE, *trace, sys.executable, offline.__file__, "commands", tmp_path])
    reached, own = set(), set()
    for call in (tmp_path / "trace").read_text().splitlines():
        assert not re.search("sun_path=.*(resolve|avahi)", call)
        addresses = re.findall(r'sin6?_port=htons\((\d+)\).*?"(.*?)"', call)
        (own if "getsockname" in call else reached).update(addresses)
    ports = offline.BROKER, offline.ENDPOINT, offline.UPSTREAM, offline.PROXY
    named = {(str(port), "127.0.0.1") for port in ports}
    assert named <= reached
    assert reached - named <= own  # paho wakes its thread through a connection to itself


def test_a_proxy_beyond_loopback_announces_itself_and_serves_only_the_allowed(tmp_path):
    subprocess.check_call([*ALONE, sys.executable, offline.__file__, "announce", tmp_path])
