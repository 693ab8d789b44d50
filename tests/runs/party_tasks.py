"""Tasks for the tests of `run_side_by_side`, in a module that the children can import."""

import os
import signal
import time

from packfed.runs.events import Note


def greet(word, watch):
    print("noise on standard output")
    watch(Note(word))
    return os.getpid()


def fail(error, seconds, watch):
    time.sleep(seconds)
    raise error


def linger(watch):
    watch(Note(str(os.getpid())))
    time.sleep(600)


def die(watch):
    os.kill(os.getpid(), signal.SIGKILL)
