"""The daemon's topics on a real mosquitto. test_assistant.py has the real Home Assistant."""

import json
import re
import signal

import pytest
import soundfile
from broker import PASSWORD, Mosquitto
from hypothesis import given
from hypothesis import strategies as st
from live import Closing, Run, free_port, until
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from satellites import say

from rtspk.daemon.labels import label, slug


class Home(Closing):
    """Follows the discovery messages as Home Assistant does."""

    def __init__(self, broker):
        self.topics, self.retained = {}, {}
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.username_pw_set("ha", PASSWORD)
        self.client.on_connect = lambda client, *_: client.subscribe("#")
        self.client.on_message = self._keep
        self.client.connect("127.0.0.1", broker.port)
        self.client.loop_start()

    def _keep(self, client, _, message):
        self.topics = self.topics | {message.topic: message.payload.decode()}
        if message.retain:
            self.retained[message.topic] = message.payload.decode()

    def sensors(self):
        pattern = r"(?:ha|homeassistant)/sensor/[A-Za-z0-9_-]+/[A-Za-z0-9_-]+/config"
        return [json.loads(v) for k, v in self.topics.items() if re.fullmatch(pattern, k) and v]

    def shows(self, name):
        for sensor in self.sensors():
            if sensor["name"] == name:
                if any(self.topics.get(a["topic"]) != "online" for a in sensor["availability"]):
                    return "unavailable"
                key = re.fullmatch(r"{{ value_json\.(\w+) }}", sensor["value_template"])[1]
                return json.loads(self.topics.get(sensor["state_topic"], "{}")).get(key)
        return None

    def comes_to_show(self, name, value):
        until(lambda: self.shows(name) == value, f"{name} to be {value}")

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as server:
        yield server


def test_home_assistant_sees_a_device_through_every_restart(broker, household, store):
    files = household.clips["Ada"] * 50
    options = [
        "--store",
        store.path,
        "--config",
        broker.configure(node="pi", discovery_prefix="ha"),
    ]
    with Run(*options, "--source", "Küche/#", "--speed", 3, "--replay", *files) as run:
        with Home(broker) as home:
            home.comes_to_show("Speaker", "Ada")
            until(lambda: 50 < home.shows("Confidence") <= 100, "a confidence")
            home.comes_to_show("Last speaker", "Ada")
            sensors = home.sensors()
            assert len({sensor["unique_id"] for sensor in sensors}) == 3
            assert {sensor["device"]["name"] for sensor in sensors} == {"rtspk Küche/#"}
            turn = until(lambda: home.topics.get(f"rtspk/pi/{slug('Küche/#')}/turn"), "a turn")
            assert json.loads(turn)["source"] == "Küche/#"
            home.topics = {}
            home.client.publish("homeassistant/status", "online")
            home.comes_to_show("Last speaker", "Ada")
        with Home(broker) as late:
            late.comes_to_show("Last speaker", "Ada")
            assert len(late.retained) == 4
            assert "Ada" not in str(late.retained)
        broker.close()
        run.logs("trying again")
        run.sub().next(type="turn")
        broker.start()
        with Home(broker) as home:
            home.comes_to_show("Last speaker", "Ada")
            store.rename("Ada", "Adele")
            home.comes_to_show("Last speaker", "Adele")
            run.process.kill()
            home.comes_to_show("Speaker", "unavailable")


def test_a_reload_takes_a_renamed_input_away_and_a_frozen_broker_holds_no_command(broker, store):
    def configure(source):
        settings = json.loads(broker.configure().read_text())
        settings["wyoming"] = {"listen": [{"source": source, "uri": f"tcp://127.0.0.1:{port}"}]}
        (broker.folder / "config.yaml").write_text(json.dumps(settings))
        return broker.folder / "config.yaml"

    def devices():
        return {sensor["device"]["name"] for sensor in home.sensors()}

    port = free_port()
    with Run("--store", store.path, "--config", configure("hall")) as run, Home(broker) as home:
        until(lambda: devices() == {"rtspk hall"}, "the device")
        configure("porch")
        run.process.send_signal(signal.SIGHUP)
        until(lambda: devices() == {"rtspk porch"}, "the new name alone")
        home.comes_to_show("Speaker", "nobody")
        broker.process.send_signal(signal.SIGSTOP)
        assert say(port, bytes(32000)) == "unknown"


def test_tls_and_the_password_are_checked_and_the_password_never_shows(broker, household):
    settings = broker.configure(port=broker.tls_port, ca_file="other.pem")
    options = ["--store", household.store.path, "--config", settings, "--verbose"]
    with Run(*options, "--replay", *household.clips["Ben"] * 20) as run, Home(broker) as home:
        run.logs("is not trusted")
        broker.configure(port=broker.tls_port, ca_file="broker.pem", password="secret but wrong")
        run.process.send_signal(signal.SIGHUP)
        run.logs("refuses the connection")
        assert not home.topics
        settings.write_text(f"mqtt:\n  password: [{PASSWORD}")
        run.process.send_signal(signal.SIGHUP)
        run.logs("keeping the old settings")
        broker.configure(port=broker.tls_port, ca_file="broker.pem")
        run.process.send_signal(signal.SIGHUP)
        home.comes_to_show("Speaker", "Ben")
        assert run.stop() == 0
        home.comes_to_show("Speaker", "unavailable")
        assert "secret" not in run.log


def test_a_frozen_broker_never_stalls_the_audio(broker, household):
    files = household.clips["Cleo"] * 20
    options = ["--store", household.store.path, "--config", broker.configure(), "--subscribers", 1]
    with Run(*options, "--speed", 0, "--replay", *files) as run:
        run.logs("connected to the MQTT broker")
        broker.process.send_signal(signal.SIGSTOP)
        seconds = sum(soundfile.info(file).frames for file in files) / 16000
        assert run.sub().rest()[-1]["t"] == seconds
        assert run.wait() == 0


@given(st.text(min_size=1), st.text(min_size=1))
def test_any_name_is_one_level_of_a_topic(one, other):
    assert re.fullmatch(r"[A-Za-z0-9_-]+", slug(one))
    assert (slug(one) == slug(other)) == (one == other)


def test_no_name_is_shown_as_a_state_or_as_another_name():
    states = ["None", "unknown", "unavailable", "nobody", "stranger"]
    names = [*states, *map(label, states), "Ada"]
    shown = set(map(label, names))
    assert len(shown) == len(names) and shown.isdisjoint(states) and "Ada" in shown
