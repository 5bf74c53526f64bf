"""AMD backends that have been interfered with, most of them to plant one fault."""

from dataclasses import replace

from conformance.backends.amd import HardwareBackend, Rdna3Backend, hardware
from conformance.backends.amd.code_object import sections


class Edited(Rdna3Backend):
    """Changes the first instruction of a kernel that begins with `target`."""

    target = "v_add_f"

    def plan(self, graph):
        plan = super().plan(graph)
        if not graph.ops & {"add"} or graph.output.size == 4:  # leave the probe's graph alone
            return plan
        from conformance.backends.amd.llvm import Assembler
        from conformance.backends.amd.roundtrip import RoundTrips

        [step] = plan.steps
        code = sections(step.binary)[".text"]
        [listing] = RoundTrips(self.arch).read([(step.name, code)])
        offset, old = next(
            (offset, instruction)
            for offset, instruction in listing.instructions.items()
            if instruction.text.startswith(self.target)
        )
        new = self.edit(old, lambda text: Assembler(self.arch).assemble([text]))
        assert len(new) == len(old.data)
        edited = code[:offset] + new + code[offset + len(new) :]
        return replace(plan, steps=(replace(step, binary=step.binary.replace(code, edited)),))


class CorruptWord(Edited):
    """In the padding, which is never run, so that nothing but a static check can see it."""

    target = "s_code_end"

    def edit(self, instruction, assemble):
        return bytes.fromhex("ffffffff")


class SwappedOpcode(Edited):
    def edit(self, instruction, assemble):
        return assemble(instruction.text.replace("v_add_f", "v_mul_f"))


class StrayStore(Edited):
    target = "global_store"

    def edit(self, instruction, assemble):
        return assemble(f"{instruction.text} offset:4")


class Runaway(Edited):
    target = "s_endpgm"

    def edit(self, instruction, assemble):
        from conformance.backends.amd.emulator import dispatch

        dispatch.STEP_LIMIT = 1000
        return assemble("s_branch -1")


class WrongOperand(Rdna3Backend):
    def start(self):
        self.open_device()
        from conformance.backends.amd import roundtrip

        right = roundtrip.print_instruction
        roundtrip.print_instruction = lambda *a: right(*a).replace("s[0:1]", "s[2:3]")
        super().start()


class NullGpu(HardwareBackend):
    """The hardware backend on tinygrad's device that runs nothing, as if it had found a gfx1151."""

    def __init__(self):
        super().__init__()
        self.dev = "NULL:AMDLLVM:gfx1151"
        hardware.find_gpu = lambda number: "gfx1151"
