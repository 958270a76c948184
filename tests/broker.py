"""A real mosquitto on loopback."""

import json
import shutil
import socket
import subprocess

from conftest import need
from live import Closing, free_port, until

MOSQUITTO = shutil.which("mosquitto") or shutil.which("/usr/sbin/mosquitto")
PASSWORD = "0123 secret#word"


class Mosquitto(Closing):
    """It wants a password on both ports, and TLS on the second."""

    def __init__(self, folder):
        need(MOSQUITTO and shutil.which("openssl"), "mosquitto and openssl")
        self.folder, self.port, self.tls_port = folder, free_port(), free_port()
        for name in ("broker", "other"):
            subprocess.run(
                ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                 "-nodes", "-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1",
                 "-keyout", f"{name}.key", "-out", f"{name}.pem"],
                cwd=folder, check=True, capture_output=True,
            )  # fmt: skip
        subprocess.check_call(["mosquitto_passwd", "-c", "-b", "users", "ha", PASSWORD], cwd=folder)
        (folder / "mosquitto.conf").write_text(
            f"user root\npassword_file users\nlistener {self.port} 127.0.0.1\n"
            f"listener {self.tls_port} 127.0.0.1\ncertfile broker.pem\nkeyfile broker.key\n"
        )
        self.start()

    def start(self):
        def listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.tls_port)) == 0

        self.process = subprocess.Popen([MOSQUITTO, "-c", "mosquitto.conf"], cwd=self.folder)
        until(listening, "mosquitto")

    def configure(self, **mqtt):
        """Write the settings of a daemon that uses it, and return their path."""
        ours = {"host": "127.0.0.1", "port": self.port, "username": "ha", "password": PASSWORD}
        (self.folder / "config.yaml").write_text(json.dumps({"mqtt": ours | mqtt}))
        return self.folder / "config.yaml"

    def close(self):
        self.process.kill()
        self.process.wait()
