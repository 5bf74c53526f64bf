"""Shrinking a failure: a greedy search for the smallest case that still shows its fault.

Terms

    example    A case with its data written out. Its last call is the one that is judged.
    attempt    An example, run on a new kernel and judged.
    fault      What makes two failures the same one: the check, and the symptom or the message's
               gist. A failure that a deviation excuses is another fault.
    candidate  A smaller example. It becomes the best one if its attempt shows the fault.

The search first drops calls, features, outputs and ops. A run goes that far for each failure, to
name its cause. `conformance repro` goes on to shorten the axes and to simplify the values.

An example. A backend's sqrt is wrong above 50, and so this fails on 64 x 64 values:

    sum(sqrt(abs(a)), axis=1)

Each node is tried as the output: `abs(a)` passes, and `sqrt(abs(a))` fails. Then each node is
replaced by an input that holds its right values, which leaves `sqrt(a)`. The output is cropped to
its worst element, where a = 63.996307. Of the plainer values 1 and 2 pass, and 60 fails.
"""

from .attempt import Attempt, Fault, attempt, first_failure
from .search import Shrinker

__all__ = ["Attempt", "Fault", "Shrinker", "attempt", "first_failure"]
