"""Wrong code may crash or hang, so it runs in child processes."""

import multiprocessing
import signal

CHUNK = 500
SECONDS_FOR_A_KERNEL = 10


def in_child(function, items):
    """Yield `function(item)` for each item, or a report if it kills its process."""

    def work(items, pipe):
        for item in items:
            signal.setitimer(signal.ITIMER_PROF, SECONDS_FOR_A_KERNEL)
            pipe.send(function(item))

    items, context = list(items), multiprocessing.get_context("fork")
    while items:
        reader, writer = context.Pipe(duplex=False)
        child = context.Process(target=work, args=(items[:CHUNK], writer), daemon=True)
        child.start()
        writer.close()
        try:
            for _ in items[:CHUNK]:
                items.pop(0)
                yield reader.recv()
        except EOFError:
            child.join()
            name = signal.Signals(-child.exitcode).name if child.exitcode < 0 else "an exception"
            yield "hang: it ran out of time" if name == "SIGPROF" else f"crash: {name}"
        finally:
            child.kill()
            child.join()
