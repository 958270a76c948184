"""Audio files in memory, and pipes that give them, for the tests of reading files."""

import io
import struct

import numpy as np
import soundfile

from rtspk.audio import files


def encoded(samples, rate=16000, form="WAV", subtype=None, **options):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=form, **options)
    return file.getvalue()


def with_sizes(wav, riff, data):
    place = wav.index(b"data") + 4
    riff, data = struct.pack("<I", riff), struct.pack("<I", data)
    return wav[:4] + riff + wav[8:place] + data + wav[place + 4 :]


class Trickle(io.RawIOBase):
    """A pipe that gives these pieces one by one."""

    def __init__(self, pieces):
        self.pieces = [piece for piece in pieces if piece]

    def readable(self):
        return True

    def readinto(self, buffer):
        piece = self.pieces.pop(0) if self.pieces else b""
        self.pieces[:0] = filter(None, [piece[len(buffer) :]])
        buffer[: len(piece)] = piece = piece[: len(buffer)]
        return len(piece)


def piped(*pieces):
    return io.BufferedReader(Trickle(pieces))


def heard(source, raw=None):
    return np.concatenate([np.zeros(0, np.float32), *files.stream(source, raw)])
