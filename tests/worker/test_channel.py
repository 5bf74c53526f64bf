"""Messages between the suite and a backend's process."""

INTERRUPTED_SEND = """
import gc
import numpy as np
from conformance.worker.channel import Channel

class Interrupting:
    def write(self, data):
        raise KeyboardInterrupt

def send():
    try:
        Channel(None, Interrupting()).send([np.ones(9)])
    except KeyboardInterrupt as error:
        kept = error  # as pytest keeps it: a cycle through the frames, for the collector to break

send()
gc.collect()
"""


def test_an_interrupt_while_arrays_are_sent_prints_nothing(project):
    done = project.python("-c", INTERRUPTED_SEND)
    assert (done.status, done.err) == (0, "")
