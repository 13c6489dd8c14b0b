"""A real broker on loopback."""

import getpass
import json
import os
import shutil
import socket
import subprocess
from collections import defaultdict

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])


def _text(payload):
    return payload.decode(errors="surrogateescape")


class Mosquitto:
    """A broker that keeps its sessions, and a client of it that hears everything."""

    def __init__(self, folder, port, until):
        self.folder, self.port, self._until = folder, port, until
        self.url = f"mqtt://127.0.0.1:{port}"
        self.process, self.heard = None, defaultdict(list)
        self.client = Client(CallbackAPIVersion.VERSION2, "test", clean_session=False)
        self.client.reconnect_delay_set(0.05, 0.05)
        self.client.on_connect = lambda client, *_: client.subscribe("#", 1)
        self.client.on_message = lambda _, __, message: self.heard[message.topic].append(_text(message.payload))
        self.client.connect_async("127.0.0.1", port)

    def start(self, more=""):
        (self.folder / "broker.conf").write_text(
            f"per_listener_settings true\nuser {getpass.getuser()}\nmax_queued_messages 30000\n"
            f"persistence true\npersistence_location {self.folder}/\n"
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\n{more}"
        )
        self.process = subprocess.Popen([shutil.which("mosquitto", path=PATH), "-c", self.folder / "broker.conf"])
        self._until(self._listening)
        self.client.loop_start()
        self._until(self.client.is_connected)

    def _listening(self):
        assert self.process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.process.terminate()
        self.process.wait()
        self._until(lambda: not self.client.is_connected())

    def publish(self, topic, *messages, retain=False):
        texts = [message if isinstance(message, str | bytes) else json.dumps(message) for message in messages]
        for sent in [self.client.publish(topic, text, qos=1, retain=retain) for text in texts]:
            sent.wait_for_publish(90)

    def messages(self, topic):
        """Without the repeats that QoS 1 allows."""
        return [json.loads(text) for text in dict.fromkeys(self.heard[topic].copy())]
