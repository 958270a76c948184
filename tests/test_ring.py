import threading

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rtspk.audio.ring import HALF_FRAME, Ring

SIZES = st.lists(st.integers(0, 1500), max_size=30)


@given(SIZES, st.data())
def test_a_lossy_ring_drops_only_the_oldest_and_counts_every_sample(sizes, data):
    ring = Ring(4, lossy=True, wake=lambda: None)
    written = position = 0
    for size in sizes:
        ring.write(np.arange(written, written + size, dtype=np.float32))
        written += size
        step = data.draw(st.sampled_from(["write", "read", "cut"]))
        if step == "cut":
            ring.cut(7)
            written += 7
        elif step == "read":
            unread = written - position
            gap, samples = ring.read()
            position += gap or 0
            assert np.array_equal(samples, np.arange(position, position + len(samples)))
            position += len(samples)
            assert len(samples) % HALF_FRAME == 0
            assert written - position < HALF_FRAME
            assert gap is not None or unread <= 4 * HALF_FRAME


@given(st.lists(SIZES, min_size=1, max_size=3))
def test_a_lossless_ring_gives_back_each_file_whole(files):
    bell = threading.Semaphore(0)
    ring = Ring(4, lossy=False, wake=bell.release)

    def write():
        for sizes in files:
            for block in np.split(
                np.arange(sum(sizes), dtype=np.float32), np.cumsum(sizes, dtype=int)
            ):
                ring.write(block)
            ring.cut()

    writer = threading.Thread(target=write)
    writer.start()
    pieces = [[]]
    while writer.is_alive():
        bell.acquire(timeout=0.01)
        gap, samples = ring.read()
        assert not gap
        if gap == 0:
            pieces.append([])
        pieces[-1] += samples.tolist()
    assert [p for p in pieces if p] == [list(range(sum(sizes))) for sizes in files if sum(sizes)]


def test_what_the_reader_wants_counts_from_its_last_read_and_ends_at_a_cut():
    ring = Ring(8, lossy=True, wake=lambda: None)
    ring.write(np.zeros(HALF_FRAME + 10, np.float32))
    assert ring.wanted() <= 0
    ring.read()
    ring.want(500)
    assert ring.wanted() == 490
    ring.cut()
    assert ring.wanted() <= 0


def test_positions_survive_two_to_the_32():
    ring = Ring(4, lossy=True, wake=lambda: None)
    ring._head = ring._tail = 2**32 - 200
    ring.write(np.arange(384, dtype=np.float32))
    assert ring.read()[1].tolist() == list(range(384))
    ring.cut(2**33)
    assert ring.read()[0] == 2**33
