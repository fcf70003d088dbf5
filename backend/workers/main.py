"""A worker's process: `parlour --worker MODULE:HANDLER`."""

import os
import pkgutil
import sys
import threading
import traceback

import msgspec

from backend.errors import ParlourError
from backend.workers.children import end_children
from backend.workers.jobs import Cancelled, Handler, Job, JobQueue
from backend.workers.wire import Ended, Failure, Order, Packed, Report, frame, read_frames

IDLE_SECONDS = 20
ORDERS: msgspec.msgpack.Decoder[Order] = msgspec.msgpack.Decoder(Order)


def run(handler: Handler, job: Job) -> Ended:
    try:
        return Ended(job.id, Packed.of(handler.handle(job)))
    except Cancelled:
        return Ended(job.id, None)
    except ParlourError as error:
        return Ended(job.id, Packed.of(Failure.of(error)))
    except Exception as error:
        # The frames only: an exception's own text may quote the chat.
        frames = "".join(traceback.format_tb(error.__traceback__))
        return Ended(job.id, Packed.of(Failure.of(error)), frames + type(error).__name__)


def listen(queue: JobQueue) -> None:
    try:
        for body in read_frames(sys.stdin.buffer):
            queue.obey(ORDERS.decode(body))
    except Exception:
        traceback.print_exc()
    # The pipe closes when the parent dies, however it dies.
    end_children(os.getpid())
    os._exit(1)


def main() -> None:
    # Native code prints to standard output, so reports move to a descriptor of their own.
    reports = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def report(message: Report) -> None:
        reports.write(frame(message))
        reports.flush()

    queue = JobQueue(report)
    threading.Thread(target=listen, args=(queue,), daemon=True).start()
    try:
        handler: Handler = pkgutil.resolve_name(sys.argv[-1])()
    except Exception:
        traceback.print_exc()
        os._exit(1)  # an ordinary exit would abort on the listening thread's lock
    patience: float | None = None
    while True:
        if job := queue.take(patience):
            report(run(handler, job))
            patience = IDLE_SECONDS
            continue
        handler.rest()
        patience = None
        if queue.closing:
            os._exit(0)  # freeing gigabytes piece by piece would only keep the parent waiting
