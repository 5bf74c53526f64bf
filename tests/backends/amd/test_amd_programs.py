"""Small programs for what one instruction cannot show: control flow, memory and whole waves."""

import re

import numpy as np
import pytest

from conformance import Violation
from conformance.backends.amd.emulator import Buffer, Unimplemented, dispatch
from conformance.backends.tinygrad.guards import POISON

# Thread i of a group of 64 loads word i into v1, and stores v1 there at the end.
LOAD = """
    v_mad_u32_u24 v9, s2, 64, v0
    v_lshlrev_b32 v9, 2, v9
    global_load_b32 v1, v9, s[20:21]
"""
STORE = "global_store_b32 v9, v1, s[20:21]"
BARRIER = {"rdna3": "s_barrier", "rdna4": "s_barrier_signal -1\ns_barrier_wait -1"}


@pytest.fixture(autouse=True, params=["numpy", "c"])
def engine(request, monkeypatch):
    if request.param == "numpy":
        monkeypatch.setattr(dispatch, "NATIVE_WAVES", 0)


def words(values):
    return np.array(values, np.uint32)


def each_word(machine, body, data, **memory):
    return machine.run(f"{LOAD}\n{body}\n{STORE}", words(data), 64, len(data) // 64, **memory)


def test_lanes_take_different_sides_of_an_if(machine):
    body = """
        s_mov_b32 s4, exec_lo
        v_cmpx_gt_u32 40, v1
        v_add_nc_u32 v1, 1000, v1
        s_and_not1_b32 exec_lo, s4, exec_lo
        s_cbranch_execz done
        v_mul_lo_u32 v1, v1, 2
        done: s_mov_b32 exec_lo, s4
    """
    x = np.arange(128)
    assert (each_word(machine, body, x) == np.where(x < 40, x + 1000, 2 * x)).all()


def test_each_lane_and_wave_leaves_a_loop_in_its_own_time(machine):
    body = """
        s_mov_b32 s4, exec_lo
        s_mov_b32 s5, 0
        v_mov_b32 v2, v1
        v_mov_b32 v1, 0
        again: v_cmpx_ne_u32 0, v2
        s_cbranch_execz done
        v_add_nc_u32 v1, v1, v2
        v_add_nc_u32 v2, -1, v2
        s_add_i32 s5, s5, 1
        s_branch again
        done: s_mov_b32 exec_lo, s4
        v_lshl_or_b32 v1, s5, 16, v1
    """
    n = np.arange(128)
    trips_of_wave = n.reshape(4, 32).max(1).repeat(32)
    assert (each_word(machine, body, n) == trips_of_wave << 16 | n * (n + 1) // 2).all()


def test_a_wave_that_has_ended_does_no_more(machine):
    body = "s_cmp_eq_u32 s2, 1\ns_cbranch_scc0 on\ns_endpgm\non: v_mov_b32 v1, 7"
    assert each_word(machine, body, [0] * 192).tolist() == [7] * 64 + [0] * 64 + [7] * 64


def test_a_comparison_gives_zero_for_lanes_that_are_off(machine):
    body = """
        s_mov_b32 s4, exec_lo
        s_mov_b32 exec_lo, 0xff00
        v_cmp_lt_u32 s5, 11, v1
        s_mov_b32 exec_lo, s4
        v_mov_b32 v1, s5
    """
    assert each_word(machine, body, range(64)).tolist() == [0xF000] * 32 + [0xFF00] * 32


@pytest.mark.parametrize("threads", [1, 3, 8, 33])
def test_only_the_threads_of_a_small_group_start(machine, threads):
    text = f"{LOAD}\nv_cmp_eq_u32 s4, v0, v0\nv_bcnt_u32_b32 v1, s4, 0\n{STORE}"
    wanted = [min(threads, 32)] * min(threads, 32) + [1] * (threads - 32)
    assert machine.run(text, words([0] * 64), threads).tolist() == wanted + [0] * (64 - threads)


def test_threads_and_groups_are_numbered_along_three_axes(machine):
    y_and_z = "s_and_b32 s3, ttmp7, 0xffff\ns_lshr_b32 s4, ttmp7, 16" * (machine.family == "rdna4")
    text = f"""
        {y_and_z}
        s_load_b64 s[20:21], s[0:1], 0x0
        v_and_b32 v1, 0x3ff, v0
        v_bfe_u32 v2, v0, 10, 10
        v_bfe_u32 v3, v0, 20, 10
        v_mov_b32 v4, s2
        v_mov_b32 v5, s3
        v_mov_b32 v6, s4
        v_mad_u32_u24 v9, v6, 3, v5
        v_mad_u32_u24 v9, v9, 2, v4
        v_mad_u32_u24 v9, v9, 3, v3
        v_mad_u32_u24 v9, v9, 4, v2
        v_mad_u32_u24 v9, v9, 5, v1
        v_mul_lo_u32 v9, v9, 24
        global_store_b96 v9, v[1:3], s[20:21]
        global_store_b96 v9, v[4:6], s[20:21] offset:12
    """
    wanted = np.indices((4, 3, 2, 3, 4, 5), np.uint32)[::-1].reshape(6, -1).T
    buffer = Buffer("the output", wanted.nbytes)
    machine.program(text).run([(buffer, 0)], (2, 3, 4), (5, 4, 3))
    assert (buffer.bytes.view(np.uint32).reshape(-1, 6) == wanted).all()


def test_a_dispatch_too_large_for_one_batch(machine):
    x = np.arange(64 * 1100)
    assert (each_word(machine, "v_add_nc_u32 v1, 1, v1", x) == x + 1).all()


def test_a_barrier_holds_a_wave_that_is_ahead(machine):
    """The second wave of a group goes the long way round, and writes its words last."""
    body = f"""
        v_lshlrev_b32 v2, 2, v0
        v_readfirstlane_b32 s4, v0
        s_cmp_eq_u32 s4, 0
        s_cbranch_scc0 late
        ds_store_b32 v2, v1
        meet: {BARRIER[machine.family]}
        v_sub_nc_u32 v2, 252, v2
        ds_load_b32 v1, v2
        s_branch done
        late: ds_store_b32 v2, v1
        s_branch meet
        done:
    """
    x = np.arange(192)
    assert (each_word(machine, body, x, lds_bytes=256) == x.reshape(3, 64)[:, ::-1].ravel()).all()


def test_lds_accesses_with_two_addresses(machine):
    text = """
        global_load_b128 v[2:5], v0, s[20:21]
        ds_store_2addr_stride64_b32 v0, v2, v3 offset1:1
        ds_store_2addr_b32 v0, v4, v5 offset0:1 offset1:65
        ds_load_2addr_b64 v[2:5], v0 offset0:32
        global_store_b128 v0, v[2:5], s[20:21]
    """
    assert machine.run(text, words([1, 2, 3, 4]), lds_bytes=512).tolist() == [2, 4, 1, 3]


def test_each_lane_has_scratch_of_its_own(machine):
    body = """
        v_add_nc_u32 v2, 1000, v1
        scratch_store_b64 off, v[1:2], off offset:8
        v_and_b32 v3, 1, v0
        v_lshlrev_b32 v3, 2, v3
        s_mov_b32 s4, 12
        scratch_load_b32 v1, v3, s4 offset:-4
    """
    x = np.arange(128)
    assert (each_word(machine, body, x, scratch_bytes=16) == x + x % 2 * 1000).all()


@pytest.mark.parametrize(
    ("access", "wanted"),
    [
        ("global_load_u8 v1, v0, s[20:21] offset:1", 0x000000B2),
        ("global_load_i8 v1, v0, s[20:21] offset:1", 0xFFFFFFB2),
        ("global_load_u16 v1, v0, s[20:21] offset:1", 0x0000C3B2),
        ("global_load_i16 v1, v0, s[20:21] offset:2", 0xFFFFD4C3),
        ("global_load_d16_b16 v1, v0, s[20:21]", 0x1122B2A1),
        ("global_load_d16_hi_b16 v1, v0, s[20:21]", 0xB2A13344),
        ("global_load_d16_i8 v1, v0, s[20:21]", 0x1122FFA1),
        ("global_load_d16_hi_u8 v1, v0, s[20:21]", 0x00A13344),
        ("global_store_b8 v0, v1, s[20:21] offset:2\nglobal_load_b32 v1, v0, s[20:21]", 0xD444B2A1),
        ("global_store_d16_hi_b16 v0, v1, s[20:21]\nglobal_load_b32 v1, v0, s[20:21]", 0xD4C31122),
        ("s_load_b32 s4, s[20:21], 0x3\nv_mov_b32 v1, s4", 0xD4C3B2A1),  # it ignores the low bits
    ],
)
def test_accesses_narrower_than_a_word(machine, access, wanted):
    text = f"v_mov_b32 v1, 0x11223344\n{access}\nglobal_store_b32 v0, v1, s[20:21]"
    assert hex(machine.run(text, words([0xD4C3B2A1]))[0]) == hex(wanted)


def test_lanes_may_point_into_different_buffers(machine):
    text = """
        s_load_b128 s[4:7], s[0:1], 0x0
        v_cmp_eq_u32 vcc_lo, 0, v0
        v_mov_b32 v2, s4
        v_mov_b32 v3, s5
        v_cndmask_b32 v2, s6, v2, vcc_lo
        v_cndmask_b32 v3, s7, v3, vcc_lo
        global_load_u8 v1, v[2:3], off
        v_add_nc_u32 v1, v1, v0
        global_store_b8 v[2:3], v1, off offset:1
    """
    first, second = Buffer("first", 2), Buffer("second", 3)
    first.bytes[0], second.bytes[1] = 10, 20
    machine.program(text).run([(first, 0), (second, 1)], (1, 1, 1), (2, 1, 1))
    assert (first.bytes.tolist(), second.bytes.tolist()) == ([10, 10], [POISON, 20, 21])


def test_scalar_arguments_follow_the_pointers(machine):
    text = """
        s_load_b128 s[4:7], s[0:1], 0x0
        v_sub_nc_u32 v1, s6, s7
        global_store_b32 v0, v1, s[4:5]
    """
    buffer = Buffer("the output", 4)
    machine.program(text).run([(buffer, 0)], (1, 1, 1), (1, 1, 1), values=[5, -7])
    assert buffer.bytes.view(np.int32).tolist() == [12]


def test_moves_between_lanes(machine):
    body = """
        v_readlane_b32 s4, v1, 37
        s_mov_b32 exec_lo, 0xf0
        v_readfirstlane_b32 s5, v1
        v_writelane_b32 v1, s4, 0
        v_writelane_b32 v1, s5, 1
        s_mov_b32 exec_lo, -1
    """
    wanted = np.arange(64)
    wanted[[0, 1, 32, 33]] = 5, 4, 37, 36
    assert (each_word(machine, body, range(64)) == wanted).all()


def lane_holding(family, matrix, row, column):
    """Where the ISA puts an element of a 16 x 16 matrix: its lanes, and its place in each."""
    if matrix in "AB":
        lane, k = (row, column) if matrix == "A" else (column, row)
        if family == "rdna3":
            return [lane, lane + 16], k
        return [lane + 16 * (k // 8)], k % 8
    if family == "rdna3":
        return [column + 16 * (row % 2)], row // 2
    return [column + 16 * (row // 8)], row % 8


@pytest.mark.parametrize(
    ("opcode", "factor", "total"),
    [
        ("f32_16x16x16_f16", "float16", "float32"),
        ("f32_16x16x16_bf16", "bfloat16", "float32"),
        ("f16_16x16x16_f16", "float16", "float16"),
        ("i32_16x16x16_iu8", "int8", "int32"),
    ],
)
def test_wmma(machine, opcode, factor, total):
    family = machine.family
    a, b, c = np.random.default_rng(0).integers(-4, 5, (3, 16, 16))
    spacing = 2 if (family, total) == ("rdna3", "float16") else 1

    def registers(name, matrix, dtype, step=1):
        held = np.zeros((32, 32), np.uint8).view(dtype)
        for (row, column), value in np.ndenumerate(matrix):
            lanes, place = lane_holding(family, name, row, column)
            held[lanes, place * step] = value
        return held.view(np.uint32)

    factor_words = np.dtype(factor).itemsize * (4 if family == "rdna3" else 2)
    total_words = np.dtype(total).itemsize * 2 * spacing
    d = f"v[24:{23 + total_words}]"
    text = "\n".join(
        [
            "v_mul_lo_u32 v0, v0, 96",
            *(f"global_load_b32 v{8 + n}, v0, s[20:21] offset:{4 * n}" for n in range(24)),
            f"v_wmma_{opcode} {d}, v[8:{7 + factor_words}], v[16:{15 + factor_words}], {d}"
            + " neg_lo:[1,1,0]" * (factor == "int8"),  # which makes the factors signed
            *(f"global_store_b32 v0, v{8 + n}, s[20:21] offset:{4 * n}" for n in range(24)),
        ]
    )
    given = registers("A", a, factor), registers("B", b, factor), registers("C", c, total, spacing)
    found = machine.run(text, np.hstack(given), threads=32)[:, 16:]
    assert (found == registers("D", a @ b + c, total, spacing)).all()


@pytest.mark.parametrize(
    ("access", "problem"),
    [
        ("global_store_b32 v0, v0, s[20:21] offset:13", "writes past the end of the data"),
        ("global_store_b8 v0, v0, s[20:21] offset:-1", "writes before the start of the data"),
        ("global_load_b32 v1, v0, s[20:21] offset:16", "reads past the end of the data"),
        ("global_load_b64 v[1:2], v0, s[20:21] offset:12", "8 bytes at offset 12 of 16"),
        ("s_load_b32 s4, s[0:1], 0x8", "reads past the end of the kernel's arguments"),
        ("global_store_b32 v0, v0, s[0:1]", "writes to the kernel's arguments"),
        ("global_load_b32 v1, v0, s[30:31]", "which is in no buffer"),
        ("ds_store_b32 v0, v0 offset:8", "writes past the end of LDS"),
        ("scratch_load_b32 v1, off, off offset:4", "reads past the end of scratch"),
    ],
)
def test_an_access_outside_a_buffer_names_the_instruction(machine, access, problem):
    with pytest.raises(Violation, match=re.escape(problem)) as caught:
        machine.run(access, words([0] * 4), lds_bytes=8, scratch_bytes=4)
    assert caught.value.check == "memory"
    assert re.match(rf"test\+0x\w+: `{re.escape(access)}`", caught.value.message)


def test_a_load_may_run_to_the_end_of_its_aligned_block(machine):
    """LLVM widens a load of three words to four."""
    text = "global_load_b128 v[1:4], v0, s[20:21]\nglobal_store_b64 v0, v[3:4], s[20:21]"
    assert machine.run(text, words([1, 2, 3])).tolist() == [3, POISON * 0x01010101, 3]


def test_a_lane_that_is_off_may_hold_any_address(machine):
    text = f"v_lshlrev_b32 v9, 2, v0\nv_cmpx_gt_u32 3, v0\nv_mov_b32 v1, 5\n{STORE}"
    assert machine.run(text, words([0] * 3), threads=64).tolist() == [5] * 3


def test_the_registers_survive_an_instruction_that_only_numpy_has(machine):
    body = """
        s_mov_b32 s4, 0
        v_mov_b32 v255, v1
        again: v_add_nc_u32 v255, s4, v255
        s_cmp_lg_u32 s4, 200
        s_cbranch_scc1 on
        v_bfrev_b32 v255, v255
        on: s_add_i32 s4, s4, 1
        s_cmp_lt_u32 s4, 400
        s_cbranch_scc1 again
        v_mov_b32 v1, v255
    """
    x = np.arange(128)
    reversed_ = np.array([int(f"{n:032b}"[::-1], 2) for n in x + sum(range(201))])
    assert (each_word(machine, body, x) == (reversed_ + sum(range(201, 400))) % 2**32).all()


def test_a_runaway_is_stopped(machine, monkeypatch):
    monkeypatch.setattr(dispatch, "STEP_LIMIT", 1000)
    program = machine.program("again: s_add_i32 s4, s4, 1\ns_branch again")
    with pytest.raises(Violation, match="s_branch") as caught:
        program.run([], (1, 1, 1), (1, 1, 1))
    assert caught.value.check == "timeout"


def test_a_branch_out_of_the_code_is_caught(machine):
    with pytest.raises(Violation, match="is no instruction"):
        machine.run("s_branch 100", words([0]))


@pytest.mark.parametrize(
    ("instruction", "lacking"),
    [
        ("v_cubeid_f32 v1, v0, v0, v0", "v_cubeid_f32"),
        ("v_add_f32_e64 v1, v0, v0 mul:2", "v_add_f32 with an output multiplier"),
        ("flat_load_b32 v1, v[0:1]", "flat_load_b32"),
    ],
)
def test_an_opcode_that_the_emulator_lacks_is_named(machine, instruction, lacking):
    with pytest.raises(Unimplemented, match=rf"the emulator has no {lacking} \(test\+0x"):
        machine.run(instruction, words([0]))
