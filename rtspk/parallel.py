"""Batches on every core, with results in order. A bad item's result is its `InputError`."""

import collections
import contextlib
import functools
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from typing import Any, TypeVar

from rtspk.errors import InputError, RtspkError

Item = TypeVar("Item")
Result = TypeVar("Result")
CAN_FORK = sys.platform == "linux"  # elsewhere, system libraries do not survive a fork
_inherited: Callable[[Any], Any]  # what a forked worker runs


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def in_order(
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result | InputError]:
    """On threads, for work that is mostly in decoders and kernels. Few results are held."""
    attempt, width = functools.partial(_attempt, function), cores()
    if width == 1:
        yield from map(attempt, items)
        return
    pool, finished = ThreadPoolExecutor(width), False
    running: collections.deque[Future[Result | InputError]] = collections.deque()
    try:
        for item in items:
            running.append(pool.submit(attempt, item))
            if len(running) > 8 * width:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
        finished = True
    finally:
        pool.shutdown(wait=finished, cancel_futures=True)  # Ctrl-C waits for no item


@contextlib.contextmanager
def forked(
    function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Iterator[Result | InputError]]:
    """On copies of this process, for many small items, over which threads would share the GIL."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    width = cores()
    pool = ProcessPoolExecutor(width, multiprocessing.get_context("fork"), _inherit, (function,))
    try:
        yield pool.map(_run, items, chunksize=max(1, min(32, len(items) // (16 * width))))
    except BrokenExecutor:
        raise RtspkError("a worker process was killed; is the machine short of memory?") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _attempt(function: Callable[[Item], Result], item: Item) -> Result | InputError:
    try:
        return function(item)
    except InputError as error:
        return error.with_traceback(None)


def _inherit(function: Callable[[Any], Any]) -> None:
    import multiprocessing

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    global _inherited
    _inherited = function
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, and quietly
    threading.Thread(target=end_with_parent, daemon=True).start()


def _run(item: Any) -> Any:
    return _attempt(_inherited, item)
