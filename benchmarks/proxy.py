"""The Wyoming proxy's delay, its answers to eight satellites at once, and its memory.

python benchmarks/proxy.py [--quick] [--verifier MODEL] [delay] [satellites] [memory]
"""

import argparse
import itertools
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import soundfile
from stage import REPO, Proxy, Recogniser, Satellite, household, say, table

MB = 1e6
Commands = list[tuple[str, bytes]]  # the right tag, and 2 s of 16-bit audio


def spoken() -> Commands:
    """The household's five and three strangers in turn, on another day than the enrolment."""
    voices = []
    for number, reader in enumerate(sorted((REPO.parent / "shared/corpus/test/speech").iterdir())):
        if number < 8:
            files = sorted(max(reader.iterdir()).iterdir())
            clips = [soundfile.read(file, dtype="int16")[0][8000:40000] for file in files]
            name = reader.name if number < 5 else "unknown"
            voices.append([(f"[{name}]", clip.tobytes()) for clip in clips if len(clip) == 32000])
    return [command for turn in zip(*voices, strict=False) for command in turn]


def timed(port: int, pcm: bytes) -> tuple[str, float]:
    """The tag, and the milliseconds from `audio-stop`, for a command in real time."""
    with Satellite(port) as satellite:
        satellite.speak(pcm, chunk=1024, pace=1)
        began = time.perf_counter()
        text = satellite.stop().data["text"]
        return text.split()[0], 1000 * (time.perf_counter() - began)


def spread(times: list[float]) -> str:
    return "median {:.2f} ms, 95th percentile {:.2f} ms".format(*np.percentile(times, [50, 95]))


def delay(run: Proxy, upstream: Recogniser, commands: Commands, quick: bool) -> None:
    """The server answers at once, so the proxy's whole delay shows."""
    through, direct = [], []
    for _, pcm in itertools.islice(itertools.cycle(commands), 8 if quick else 60):
        through.append(timed(run.port, pcm)[1])
        direct.append(timed(upstream.port, pcm)[1])
    table({
        f"`audio-stop` to transcript, {len(through)} commands of 2 s": spread(through),
        "The same without the proxy": spread(direct),
        "Added by the proxy": f"median {np.median(through) - np.median(direct):.2f} ms",
    })  # fmt: skip


def satellites(run: Proxy, upstream: Recogniser, commands: Commands, quick: bool) -> None:
    right, audio = zip(*commands[: 16 if quick else 80], strict=True)
    alone = [say(run.port, pcm).split()[0] for pcm in audio]
    with ThreadPoolExecutor(8) as pool:
        tags, times = zip(*pool.map(lambda pcm: timed(run.port, pcm), audio), strict=True)
    table({
        "Eight satellites at once: the same answer as alone, and the right one":
            f"{sum(np.equal(tags, alone))} and {sum(np.equal(tags, right))} of {len(tags)}",
        "Their `audio-stop` to transcript, all ending together": spread(list(times)),
    })  # fmt: skip


def memory(run: Proxy, upstream: Recogniser, commands: Commands, quick: bool) -> None:
    """Commands come flat out, eight at a time."""
    count, daemon, resident = 1000 if quick else 10000, run.family()[0], []
    audio = itertools.cycle(pcm for _, pcm in commands)
    with ThreadPoolExecutor(8) as pool:
        for _ in range(10):
            batch = itertools.islice(audio, count // 10)
            texts = list(pool.map(lambda pcm: say(run.port, pcm, chunk=4096), batch))
            assert all(text.endswith("playlist") for text in texts)
            upstream.heard.clear()
            resident.append(daemon.memory_info().rss / MB)
    table({
        f"Resident memory after {count // 10} commands, after {count}, and at most":
            f"{resident[0]:.1f}, {resident[-1]:.1f} and {max(resident):.1f} MB",
    })  # fmt: skip


def main() -> None:
    parts = {part.__name__: part for part in (delay, satellites, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--verifier")
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Recogniser() as upstream:
        os.environ["XDG_CONFIG_HOME"] = folder
        (settings := Path(folder, "config.yaml")).write_text("wyoming: {tag: true}")
        options = ["--store", household(Path(folder), 1)[0], "--config", settings]
        options += ["--verifier", arguments.verifier] if arguments.verifier else []
        Proxy(*options).close()  # compile and fit beforehand
        with Proxy(*options, "--upstream", upstream.uri) as run:
            for name in arguments.parts:
                parts[name](run, upstream, spoken(), arguments.quick)


if __name__ == "__main__":
    main()
