"""A histogram of a chunked array, by one kernel on the workers of a Dask cluster.

The kernel travels with its tasks, and each worker compiles it for its own CPU. Dask gives each
worker one thread for native code through OMP_NUM_THREADS, so the cores are not oversubscribed.

    pip install "dask[array,distributed]"
    python examples/dask_histogram.py
"""

import dask.array as da
import numpy as np
from dask.distributed import Client, LocalCluster

import cubelet as cb

BINS = 256


@cb.kernel
def histogram(values, counts):
    own = cb.shared_memory(BINS, np.int64)
    own[cb.UNIT_POS] = 0
    cb.sync_units()
    for i in range(cb.ABSOLUTE_POS, len(values), cb.CUBE_COUNT * cb.CUBE_DIM):
        cb.atomic_add(own, values[i], 1)
    cb.sync_units()
    cb.atomic_add(counts, cb.UNIT_POS, own[cb.UNIT_POS])


def count_chunk(chunk):
    counts = np.zeros(BINS, np.int64)
    histogram[16, BINS](chunk, counts)
    return counts


def main():
    values = da.random.default_rng(0).integers(BINS, size=1 << 23, dtype=np.uint8, chunks=1 << 20)
    partial_counts = values.map_blocks(count_chunk, chunks=(BINS,), meta=np.zeros(0, np.int64))
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        counts = partial_counts.compute().reshape(-1, BINS).sum(axis=0)
        print("threads for each worker:", list(client.run(cb.get_threads).values()))
    expected = np.bincount(values.compute(scheduler="synchronous"), minlength=BINS)
    print("equal to NumPy:", np.array_equal(counts, expected))


if __name__ == "__main__":
    main()
