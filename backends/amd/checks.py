"""What a graph's kernels report: the outcome of the round trips, and counts."""

from collections.abc import Iterable, Sequence

from conformance import Check

from .instruction import Instruction, Listing, words

CHECKS = ("rebuild", "reassemble", "disassembly")


def opcodes(listings: Iterable[Listing]) -> set[str]:
    distinct = {i for listing in listings for i in listing.instructions.values()}
    return {operation.name for instruction in distinct for operation in instruction.operations}


def counters(listings: Sequence[Listing]) -> dict[str, int | set[str]]:
    return {
        "kernels": len(listings),
        "instructions": sum(len(listing.instructions) for listing in listings),
        "opcodes": opcodes(listings),
    }


def checks(listings: Iterable[Listing]) -> list[Check]:
    """The outcome for some kernels.

    Each distinct problem is a check of its own, so that excusing one does not excuse another.
    """
    places: dict[tuple[str, str], list[tuple[str, int, Instruction]]] = {}
    for listing in listings:
        for offset, instruction in listing.instructions.items():
            for problem in instruction.problems.items():
                places.setdefault(problem, []).append((listing.name, offset, instruction))
    failed = []
    for (check, description), ((kernel, offset, instruction), *others) in places.items():
        message = (
            f"{kernel}+{offset:#x}: {words(instruction.data)} {description}; "
            f"ours: {instruction.text or 'none'}; LLVM's: {instruction.llvm_text or 'none'}"
        )
        if others:
            message += f"; and {len(others)} more like it"
        failed.append(Check(check, False, message, informational=check == "disassembly"))
    passed = [check for check in CHECKS if all(check != other.name for other in failed)]
    return [Check(check, True, informational=check == "disassembly") for check in passed] + failed
