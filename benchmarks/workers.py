"""Systems in processes of their own, timed in interleaved rounds."""

import os
import signal
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median
from time import perf_counter

_kept = {}


class Worker:
    """It is suspended between calls, as some systems keep their threads spinning."""

    def __init__(self, start=os.getpid, *arguments):
        """`start` runs in the new process, and gives its id."""
        self.process = ProcessPoolExecutor(1, get_context("spawn"))
        self.pid = self.process.submit(start, *arguments).result()

    def call(self, function, *arguments):
        os.kill(self.pid, signal.SIGCONT)
        try:
            return self.process.submit(function, *arguments).result()
        finally:
            os.kill(self.pid, signal.SIGSTOP)

    def close(self):
        os.kill(self.pid, signal.SIGCONT)
        self.process.shutdown()


def keep(call):
    """In a worker: set what `race` times."""
    _kept["call"] = call


def _sample(seconds, least_calls):
    """The median time of a call, after one that wakes the threads."""
    call, times = _kept["call"], []
    call()
    end = perf_counter() + seconds
    while len(times) < least_calls or perf_counter() < end:
        begin = perf_counter()
        call()
        times.append(perf_counter() - begin)
    return median(times)


def race(workers, is_peer, seconds, rounds):
    """The seconds of a call on each system. A peer far behind the best sits out later rounds."""
    times, racing = {name: [] for name in workers}, list(workers)
    for turn in range(rounds):
        for name in racing:
            times[name].append(workers[name].call(_sample, seconds / rounds, 3 if turn else 1))
        best = min((median(times[name]) for name in racing if is_peer(name)), default=0)
        # Some systems are slow to warm up, so the first round is judged leniently.
        limit = best * (2 if turn else 4)
        racing = [name for name in racing if not is_peer(name) or min(times[name]) <= limit]
    return {name: median(each) for name, each in times.items() if each}
