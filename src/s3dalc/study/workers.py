"""Share jobs among processes. This one takes part, so it works while the others import torch."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor
from psutil import virtual_memory

from s3dalc.core.process import own_process

WORKER_BYTES = 1_800_000_000  # on a target of DomainNet's size
IDLE_SECONDS = 10

Work = Callable[[Any], object]


def workers_that_fit() -> int:
    return max(1, min(cpu_count(), virtual_memory().available // WORKER_BYTES))


class Shares:
    """Each worker has a stretch of the items, since neighbours can reuse each other's work."""

    def __init__(self, items: Sequence[Any], workers: int) -> None:
        ends = [len(items) * number // workers for number in range(workers + 1)]
        self.left = [deque(items[start:end]) for start, end in pairwise(ends)]
        self.lock = threading.Lock()

    def of(self, worker: int) -> Iterator[Any]:
        """Once its own are done, it takes from the far end of the longest stretch."""
        while True:
            with self.lock:
                if not (longest := max(self.left, key=len)):
                    return
                item = self.left[worker].popleft() if self.left[worker] else longest.pop()
            yield item

    def cancel(self) -> None:
        with self.lock:
            for items in self.left:
                items.clear()


def side_by_side(work: Work, items: Sequence[Any], workers: int, on_done: Work) -> None:
    def drain(worker: int) -> None:
        try:
            for item in shares.of(worker):
                if worker:
                    processes[worker].submit(work, item).result()
                else:
                    work(item)
                on_done(item)
        finally:
            shares.cancel()  # after a failure, nobody starts another

    shares, threads = Shares(items, workers), max(1, cpu_count() // workers)
    processes = {worker: _process(worker, threads) for worker in range(1, workers)}
    with ThreadPoolExecutor(workers) as feeders:
        others = [feeders.submit(drain, worker) for worker in processes]
        try:
            drain(0)
            for other in others:
                other.result()
        except BaseException:
            for process in processes.values():
                process.shutdown(kill_workers=True)
            _process.cache_clear()
            raise


@cache
def _process(worker: int, threads: int) -> ProcessPoolExecutor:
    """It is kept for the next jobs, and ends when it has been idle for a while."""
    variables = {"OMP_NUM_THREADS": str(threads)}
    return ProcessPoolExecutor(1, timeout=IDLE_SECONDS, initializer=own_process, env=variables)
