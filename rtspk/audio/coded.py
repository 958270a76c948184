"""Every format but plain WAV, through PyAV."""

import contextlib
import itertools
import logging
from collections.abc import Iterator
from typing import Any

import av

from rtspk.audio.convert import Block
from rtspk.errors import InputError

log = logging.getLogger(__name__)
_BLOCK = 1 << 14  # frames
_GAP = 0.1  # seconds; a longer jump in the timestamps means that audio was lost
_OFFLINE = {"protocol_whitelist": "none"}  # a playlist must not open the files and URLs in it


class Decoder:
    """The main audio track of an open file. `seconds` is its length, or 0 if that is unknown."""

    def __init__(self, file: Any, name: str, stack: contextlib.ExitStack) -> None:
        self._name = name
        try:
            self._container = stack.enter_context(av.open(file, "r", container_options=_OFFLINE))
        except av.FFmpegError as error:
            raise self._unreadable(error.strerror) from None
        track = self._container.streams.best("audio")
        if not isinstance(track, av.AudioStream):
            raise InputError(f"{name}: it has no audio track")
        if not track.codec_context or not track.codec_context.rate:
            raise self._unreadable("its audio cannot be decoded")
        if track.name == "flac":  # or a damaged frame is decoded as loud noise
            track.codec_context.options = {"err_detect": "crccheck+explode"}
        self._track, self.rate = track, track.codec_context.rate
        self.seconds = (self._container.duration or 0) / av.time_base

    def blocks(self) -> Iterator[Block]:
        """The parts of a joined file may differ in rate and channels."""
        kinds = itertools.groupby(self._frames(), lambda f: (f.rate, f.layout.name, f.format.name))
        try:
            for _, frames in kinds:
                floats = av.AudioResampler("flt", frame_size=_BLOCK)
                for frame in itertools.chain(frames, [None]):
                    for block in floats.resample(frame):
                        yield block.rate, block.to_ndarray().reshape(block.samples, -1)
        except av.FFmpegError as error:
            raise self._unreadable(error.strerror) from None

    def _frames(self) -> Iterator[av.AudioFrame]:
        """As a player would, go on past damage. Only a last, cut packet is lost without a word."""
        due: float | None = None  # the time of the next frame
        failed = lost = False
        try:
            for packet in self._container.demux(self._track):
                try:
                    frames = packet.decode()
                except av.FFmpegError:
                    frames, failed = [], True
                for frame in frames:
                    start = frame.time if frame.pts is not None else due or 0
                    lost |= failed or (due is not None and start > due + _GAP)
                    due, frame.pts = start + frame.samples / frame.rate, None
                    yield frame
        except av.FFmpegError:
            lost = True
        if due is None and (failed or lost):
            raise self._unreadable("its audio cannot be decoded")
        if lost:
            log.warning("%r: parts that are damaged or cannot be decoded are left out", self._name)

    def _unreadable(self, cause: object) -> InputError:
        return InputError(f"{self._name}: damaged, or not audio ({cause}); record or copy it again")
