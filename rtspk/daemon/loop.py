"""The audio loop: one thread that reads every ring, identifies, and publishes."""

import contextlib
import logging
import socket
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import zmq

from rtspk.config import Config
from rtspk.daemon import systemd
from rtspk.daemon.channel import Channel
from rtspk.daemon.outputs import Outputs, check
from rtspk.daemon.reloader import Reloader, Update
from rtspk.daemon.sources import Device, Source
from rtspk.events import Event, Identity

if TYPE_CHECKING:
    from rtspk.daemon.proxy.room import Room

log = logging.getLogger(__name__)
TEND = 0.25  # seconds between looks at the clock's duties
GREET = 0.05  # the least seconds between rounds of status for newcomers, however many they are


class Daemon:
    """Serves the inputs of the settings, or else the one `feed`, until stopped.

    `settings` is called at the start and on `reload`. No audio is taken until `subscribers` have
    joined, and then a feed waits for the slowest of them. `stop` and `reload` may be called from
    any thread or a signal handler.
    """

    def __init__(
        self, settings: Callable[[], Config], feed: Source | None = None, subscribers: int = 0
    ) -> None:
        self._settings, self._feed, self._subscribers = settings, feed, subscribers
        self._channels: dict[str, Channel | Room] = {}
        self._reloader: Reloader | None = None
        self._running = self._stopping = False
        self._seq = 0
        self._greeting_owed, self._greeted = False, 0.0
        self._tended = self._fed = 0.0
        self._watchdog = systemd.watchdog_period()
        self._bell, self._ringer = socket.socketpair()
        self._ringer.setblocking(False)

    def stop(self) -> None:
        self._stopping = True
        self._wake()

    def reload(self) -> None:
        if self._reloader:
            self._reloader.reread_wanted = True

    def run(self, compiled: Callable[[], object] = lambda: None) -> None:
        """`compiled` is called, before any event, if kernels had to be compiled to start."""
        self._compiled = compiled
        config = check(self._settings())
        with self._bell, self._ringer, contextlib.closing(Outputs(config)) as self._outputs:
            self._watch()
            self._reloader = Reloader(config, lambda: check(self._settings()), self._wake)
            try:
                while self._reloader.updates.empty() and not self._stopping:
                    self._wait()
                self._update(self._reloader)
                log.info("publishing on %s; `rtspk listen` shows who is speaking", config.endpoint)
                systemd.notify("READY=1")
                self._hold(self._reloader)
                self._serve(self._reloader)
            finally:
                systemd.notify("STOPPING=1")
                self._reloader.stop()
                for channel in self._channels.values():
                    channel.stop()
                if self._stopping:
                    self._outputs.zmq.lossless(False)

    def _hold(self, reloader: Reloader) -> None:
        """Wait for the subscribers that were asked for."""
        if self._subscribers:
            log.info("waiting for %d to subscribe", self._subscribers)
            while self._outputs.zmq.count() < self._subscribers and not self._stopping:
                self._update(reloader)
                self._tend()
                self._wait()
            time.sleep(GREET)  # a subscriber's topics arrive one by one
            self._outputs.zmq.lossless(self._feed is not None)
        self._outputs.zmq.stop_counting()

    def _serve(self, reloader: Reloader) -> None:
        self._running = True
        for channel in self._channels.values():
            channel.start(self._wake)
        while not self._stopping:
            if any(channel.pump() for channel in self._channels.values()):
                return
            self._update(reloader)
            self._tend()
            self._wait()

    def _wait(self) -> None:
        """Sleep until there is audio, a subscriber or an update."""
        for ready, _ in self._poller.poll(int(1000 * (GREET if self._greeting_owed else TEND))):
            if ready is self._outputs.zmq.socket:
                self._greeting_owed |= self._outputs.zmq.joined()
            else:
                self._bell.recv(4096)

    def _wake(self) -> None:
        try:  # noqa: SIM105 (this runs for every block)
            self._ringer.send(b"!")
        except OSError:
            pass  # it is ringing already, or the loop has ended

    def _watch(self) -> None:
        self._poller = zmq.Poller()
        self._poller.register(self._bell, zmq.POLLIN)
        self._poller.register(self._outputs.zmq.socket, zmq.POLLIN)

    def _tend(self) -> None:
        now = time.monotonic()
        if self._greeting_owed and now - self._greeted >= GREET:
            self._greeting_owed, self._greeted = False, now
            for channel in self._channels.values():
                channel.report()
        if now - self._tended >= TEND:
            self._tended = now
            for channel in self._channels.values():
                channel.tend(now)
            if now - self._fed >= self._watchdog:
                self._fed = now
                systemd.notify("WATCHDOG=1")

    def _update(self, reloader: Reloader) -> None:
        while not reloader.updates.empty():
            update = reloader.updates.get()
            if isinstance(update, Exception):
                raise update
            if update.compiled and not self._seq and not self._stopping:
                self._compiled()
            for channel in self._channels.values():
                channel.use(update)
            self._outputs.configure(update.config, update.names)
            if self._running:
                self._outputs.zmq.stop_counting()
            self._watch()
            self._arrange(update)

    def _arrange(self, update: Update) -> None:
        """Start and stop inputs to match the settings. The others go on undisturbed."""
        if self._feed:
            if not self._channels:
                self._add(self._feed.name, Channel(self._feed, update, self._publish))
            return
        for entry in update.config.microphones:
            old = self._channels.get(entry.source)
            if isinstance(old, Channel) and isinstance(old.source, Device):
                old.source.switch(entry)
            else:
                self._add(entry.source, Channel(Device(entry), update, self._publish))
        for port in update.config.wyoming.ports:
            if isinstance(self._channels.get(port.source), Channel | None):
                self._add(port.source, self._room(port.source, update))
        for name in self._channels.keys() - update.config.sources:
            self._channels.pop(name).stop()
            self._outputs.forget(name)

    def _room(self, name: str, update: Update) -> "Room":
        from rtspk.daemon.proxy.room import Room

        room = Room(name, update, self._publish, self._outputs.delivery, self._wake)
        if not self._running:
            room.open()  # a port that is taken stops a start, but only delays a reload
        return room

    def _add(self, name: str, channel: "Channel | Room") -> None:
        if name in self._channels:
            self._channels[name].stop()
        self._channels[name] = channel
        channel.report()
        if self._running:
            channel.start(self._wake)

    def _publish(self, event: Event) -> None:
        self._seq += 1
        event.seq, event.time = self._seq, time.time()
        body = event.to_json()
        while not self._outputs.zmq.send(event.type, body):
            if self._stopping:
                self._outputs.zmq.lossless(False)
        if self._outputs.mqtt:
            self._outputs.mqtt.send(event, body)
        if isinstance(event, Identity):
            log.debug("%r: %s %r", event.source, event.status, event.speaker)
