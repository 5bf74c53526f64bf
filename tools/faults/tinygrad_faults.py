"""Faults to plant in a copy of tinygrad 0.14, of the kinds that its history has had."""

from typing import NamedTuple


class Fault(NamedTuple):
    """One edit to one of tinygrad's files, and the cases that point at it."""

    file: str
    old: str
    new: str
    cases: str
    backend: str = "tinygrad:CPU"
    level: str = ""  # if set, this whole level is run, and must show the fault as one cause


COPY = "src.allocator._copyout(dest.as_memoryview(force_zero_copy=True), src._buf)"
SHORT_COPY = (
    "dest.as_memoryview(force_zero_copy=True)[:{0}] = src.as_memoryview(allow_zero_copy=True)[:{0}]"
)
JIT_ARGUMENTS = "tuple(_copy_input(u) if u in self._written_uops else u for u in input_uops)"

FAULTS = {
    # Memory
    "view_ignores_its_offset": Fault(
        "runtime/support/hcq2.py",
        "buf.offset(offset=offset, size=size)",
        "buf.offset(offset=0, size=size)",
        "state/contiguous/*/copies-*",
    ),
    "copy_moves_whole_words": Fault(
        "engine/realize.py",
        COPY,
        SHORT_COPY.format("dest.nbytes & ~3"),
        "state/contiguous/int8/copies-*",
    ),
    "copy_stops_at_a_megabyte": Fault(
        "engine/realize.py", COPY, SHORT_COPY.format("1 << 20"), "state/contiguous/int8/copies-2*"
    ),
    "pool_hands_out_a_live_buffer": Fault(
        "device.py",
        "return c.pop()",
        "return c[-1]",
        "state/add/int32/{lifetimes*,results-survive}",
    ),
    "planner_frees_a_kernel_early": Fault(
        "schedule/memory.py",
        "last_appearance[b] + 1 +",
        "last_appearance[b] +",
        "{state,replay}/add/int32/lifetimes*",
    ),
    "planner_sees_only_the_first_read": Fault(
        "schedule/memory.py",
        "last_appearance[b] = i",
        "last_appearance[b] = min(i, first_appearance[b] + 1)",
        "{state,replay}/add/int32/lifetimes*",
    ),
    "planner_counts_elements_as_bytes": Fault(
        "schedule/memory.py",
        "round_up(b.max_numel() * b.dtype.itemsize,",
        "round_up(b.max_numel(),",
        "{state,replay}/add/int32/lifetimes*",
    ),
    # Updates
    "write_after_read_edge_dropped": Fault(
        "schedule/__init__.py",
        "if t is not k and t not in k.backward_slice:",
        "if False:",
        "state/update/int32/{read,old}-*",
    ),
    "cycle_goes_unnoticed": Fault(
        "schedule/__init__.py",
        "if any(in_degree.values()):",
        "if False:",
        "state/update/int32/crossed*",
    ),
    "hazard_forgets_flip": Fault(
        "schedule/rangeify.py",
        "{Ops.PERMUTE, Ops.FLIP} |",
        "{Ops.PERMUTE} |",
        "state/flip/*/own-buffer-*",
    ),
    "hazard_forgets_permute": Fault(
        "schedule/rangeify.py",
        "{Ops.PERMUTE, Ops.FLIP} |",
        "{Ops.FLIP} |",
        "state/transpose/*/own-buffer-*",
    ),
    "hazard_forgets_overlap": Fault(
        "schedule/rangeify.py",
        "({Ops.SHRINK} if target",
        "(set() if target",
        "state/slice/*/overlap-up-*",
    ),
    # Replay
    "jit_keeps_its_first_arguments": Fault(
        "engine/jit.py",
        JIT_ARGUMENTS,
        f'vars(self).setdefault("first", {JIT_ARGUMENTS})',
        "replay/add/int32/new-data",
    ),
    "jit_overwrites_a_fed_back_output": Fault(
        "engine/jit.py", JIT_ARGUMENTS, "tuple(input_uops)", "replay/flip/int32/fed-back*"
    ),
    "jit_misses_arguments_in_a_dict": Fault(
        "engine/jit.py",
        "x.values() if isinstance(x, dict) else []",
        "[]",
        "replay/add/float32/six-arguments",
    ),
    "jit_merges_arguments_that_it_saw_alike": Fault(
        "engine/jit.py",
        'raise JitError("duplicate inputs to JIT")',
        "pass",
        "replay/flip/int32/one-buffer-*",
    ),
    "jit_plans_buffers_that_are_held": Fault(
        "engine/jit.py",
        "memory_plan_rewrite(linear, held_bufs)",
        "memory_plan_rewrite(linear, set())",
        "replay/transpose/int32",
    ),
    "jit_keeps_only_the_last_schedule": Fault(
        "engine/jit.py",
        "for l in self._linears]",
        "for l in self._linears[-1:]]",
        "replay/slice/float32/sliding-cache*",
    ),
    # Dynamic sizes
    "jit_keeps_its_first_sizes": Fault(
        "engine/jit.py",
        "run_linear(self.linear, var_vals,",
        'run_linear(self.linear, vars(self).setdefault("sizes", var_vals),',
        "dynamic/add/*/*-replayed",
    ),
    "size_zero_is_taken_for_one": Fault(
        "uop/ops.py",
        "tuple(var_vals[k.expr] if",
        "tuple((var_vals[k.expr] or int(k.expr != '_device_num')) if",
        "dynamic/sum/float32/rows*",
    ),
    "mean_divides_by_the_greatest_size": Fault(
        "mixin/op.py",
        "denominator = prod([si for",
        'denominator = prod([getattr(si, "vmax", si) for',
        "dynamic/mean",
    ),
    # Several devices
    "allreduce_stops_at_three_devices": Fault(
        "schedule/allreduce.py",
        "for i in range(ndev)]).shrink_to",
        "for i in range(min(ndev, 3))]).shrink_to",
        "devices/sum/*/*-of-4",
    ),
    "allreduce_always_adds": Fault(
        "schedule/multi.py",
        "return local.allreduce(op,",
        "return local.allreduce(Ops.ADD,",
        "devices/{max,min,prod}",
    ),
    "ring_drops_the_remainder": Fault(
        "schedule/allreduce.py",
        "[(base + 1) * factor] * left",
        "[base * factor] * left",
        "devices/*/*/large-*",
    ),
    "shards_gathered_in_reverse": Fault(
        "schedule/multi.py",
        "key=lambda x: x[0])",
        "key=lambda x: -x[0])",
        "devices/shard/*/square-axis*",
    ),
    "later_devices_share_a_number": Fault(
        "engine/realize.py",
        '{"_device_num": j}',
        '{"_device_num": min(j, 1)}',
        "devices/subtract/*/*replicated*",
    ),
    # Kernel opts
    "padding_reads_as_zero": Fault(
        "codegen/opt/postrange.py",
        "UOp.const(Invalid, b.dtype)",
        "UOp.const(0, b.dtype)",
        "schedule/{max,min,prod}/*/17x17-seed7",
    ),
    "padding_is_stored_too": Fault(
        "codegen/opt/postrange.py",
        "nb if b in store_targets",
        "b if b in store_targets",
        "schedule/*/*/17x*-seed2",
        "ctypes",  # the stores are past the buffer's end, where only guarded memory shows them
    ),
    "padding_starts_one_late": Fault(
        "codegen/opt/postrange.py",
        "replaced_rng < rng.vmax+1",
        "replaced_rng < rng.vmax+2",
        "schedule/sum/*/17x*-seed7",
    ),
    "top_split_has_the_wrong_stride": Fault(
        "codegen/opt/postrange.py",
        "(new_rng * old_sz + replaced_rng)",
        "(new_rng + replaced_rng)",
        "schedule/matmul/*/32x*-seed6",
        "amd-rdna3",
    ),
    # The WGSL renderer
    "wgsl_drops_its_barrier": Fault(
        "renderer/wgsl.py",
        'barrier = "workgroupBarrier();"',
        'barrier = ""',
        "{reduce,schedule}/*",
        "tinygrad:WEBGPU",
        "quick",
    ),
    "wgsl_loads_int16_without_its_sign": Fault(
        "renderer/wgsl.py",
        "if dtype in [dtypes.char, dtypes.short] else",
        "if dtype == dtypes.char else",
        "*/*/int16/*",
        "tinygrad:WEBGPU",
        "quick",
    ),
}
