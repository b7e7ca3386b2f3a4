"""Which of the processes that read large data are kept for the next job."""

import os
import time
from contextlib import closing
from functools import partial

import pytest

from trimtab_service.worker.jobs import Jobs


def hold(megabytes, send):
    held = b"x" * (megabytes << 20)
    time.sleep(0.5)
    del held
    send(str(os.getpid()).encode())


def process_of(jobs, megabytes):
    with jobs.running(partial(hold, megabytes)) as job:
        return b"".join(iter(job.receive, None))


@pytest.mark.parametrize(("megabytes", "is_kept"), [(1, True), (450, False)])
def test_a_process_that_has_been_large_is_not_used_again(megabytes, is_kept):
    with closing(Jobs()) as jobs:
        assert (process_of(jobs, megabytes) == process_of(jobs, 1)) == is_kept
