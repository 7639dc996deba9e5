"""Share jobs among processes. This one takes part, so it works while the others import torch."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from joblib import cpu_count
from joblib.externals.loky import get_reusable_executor
from psutil import virtual_memory

from s3dalc.core.process import own_process

WORKER_BYTES = 1_500_000_000  # on a target of DomainNet's size

Work = Callable[[Any], object]


def workers_that_fit() -> int:
    return max(1, min(cpu_count(), virtual_memory().available // WORKER_BYTES))


def side_by_side(work: Work, items: list[Any], workers: int, on_done: Work) -> None:
    def drain(do: Work) -> None:
        try:
            for item in pending:
                do(item)
                on_done(item)
        finally:
            items.clear()  # after a failure, nobody starts another

    pending = iter(items)
    if workers == 1:
        return drain(work)
    threads = {"OMP_NUM_THREADS": str(max(1, cpu_count() // workers))}
    pool = get_reusable_executor(workers - 1, initializer=own_process, env=threads)
    with ThreadPoolExecutor(workers - 1) as feeders:
        others = [
            feeders.submit(drain, lambda item: pool.submit(work, item).result())
            for _ in range(workers - 1)
        ]
        try:
            drain(work)
            for other in others:
                other.result()
        except BaseException:
            pool.shutdown(kill_workers=True)
            raise
