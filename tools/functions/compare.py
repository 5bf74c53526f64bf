"""Put right and wrong kernels through `conformance.check` and `torch.testing.assert_close`.

It exits 1 if `check` fails a right kernel, or catches fewer than nine in ten of the bugs.
"""

import argparse
import time
from functools import partial

import torch
from kernels import SUBJECTS

import conformance

DTYPES = (torch.float16, torch.bfloat16)
TOLERANCES = (1e-3, 2e-3, 5e-3, 1e-2, 2e-2, 5e-2)


def failure_of(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except AssertionError as error:
        return str(error)
    return None


def examples(subject, dtype, seed):
    torch.manual_seed(seed)
    return subject.examples(dtype)


def is_close(subject, dtype, seed, bug=None, tolerance=None):
    """One call on the examples, as the usual test makes."""
    arguments = examples(subject, dtype, seed)
    wanted, got = subject.reference(*arguments), subject.kernel(*arguments, bug=bug)
    return not failure_of(torch.testing.assert_close, got, wanted, rtol=tolerance, atol=tolerance)


def tuned_tolerance(subject, dtype):
    """The tightest that the right kernel meets on 20 seeds."""
    return next(
        t for t in TOLERANCES if all(is_close(subject, dtype, n, None, t) for n in range(20))
    )


def right_kernels(subjects, seeds, seconds):
    print("| Right kernel | Dtype | `assert_close` fails | `check` fails | Trials | Judged |")
    print("|---|---|--:|--:|--:|--:|")
    alarms = 0
    for name, subject in subjects.items():
        for dtype in DTYPES:
            summaries = []
            for seed in seeds:
                functions = subject.kernel, subject.reference, *examples(subject, dtype, seed)
                try:
                    summaries.append(conformance.check(*functions, seconds=seconds, seed=seed))
                except AssertionError as error:
                    print(f"seed {seed}: {error}")
            by_default = sum(not is_close(subject, dtype, seed) for seed in seeds)
            failed = len(seeds) - len(summaries)
            counts = sum(x.trials for x in summaries), sum(x.judged for x in summaries)
            print(row(name, str(dtype).removeprefix("torch."), by_default, failed, *counts))
            alarms += failed
    return alarms


def wrong_kernels(subjects, seconds, is_verbose):
    """Each cell names the dtypes in which the bug is caught."""
    print("| Kernel | Bug | `assert_close` | `check` |\n|---|---|---|---|")
    caught = []
    for name, subject in subjects.items():
        tolerances = {dtype: tuned_tolerance(subject, dtype) for dtype in DTYPES}
        for bug in subject.bugs:
            by_tolerance = [not is_close(subject, d, 0, bug, tolerances[d]) for d in DTYPES]
            kernel = partial(subject.kernel, bug=bug)
            check = partial(
                failure_of, conformance.check, kernel, subject.reference, seconds=seconds
            )
            messages = [check(*examples(subject, dtype, 0)) for dtype in DTYPES]
            print(row(name, bug, in_which(by_tolerance), in_which(messages)))
            print(*filter(None, messages), sep="\n", end="\n\n") if is_verbose else None
            caught.append((any(by_tolerance), any(messages)))
        print(f"{name}: tolerances {list(tolerances.values())}") if is_verbose else None
    by_tolerance, by_check = map(sum, zip(*caught, strict=True))
    print(f"\nOf {len(caught)} bugs, assert_close catches {by_tolerance} and check {by_check}.")
    return by_check / len(caught)


def in_which(caught):
    return ("missed", "float16", "bfloat16", "both")[bool(caught[0]) + 2 * bool(caught[1])]


def row(*cells):
    return f"| {' | '.join(map(str, cells))} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help="parts of their names; the default is all")
    parser.add_argument("--seeds", type=int, default=20, help="for the right kernels; 0 skips them")
    parser.add_argument("--seconds", type=float, default=5, help="the budget of each check")
    parser.add_argument("--no-bugs", action="store_true", help="check only the right kernels")
    parser.add_argument("--verbose", action="store_true", help="print each failure's message")
    args = parser.parse_args()
    subjects = {k: v for k, v in SUBJECTS.items() if any(x in k for x in args.kernels or [""])}
    torch.set_num_threads(1)
    alarms = right_kernels(subjects, range(args.seeds), args.seconds) if args.seeds else 0
    share = 1 if args.no_bugs else wrong_kernels(subjects, args.seconds, args.verbose)
    print(f"{time.process_time():.0f} CPU-seconds")
    return int(alarms > 0 or share < 0.9)


if __name__ == "__main__":
    raise SystemExit(main())
