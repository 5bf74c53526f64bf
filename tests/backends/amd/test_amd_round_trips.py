"""The static checks, on instructions that LLVM assembles."""

import pytest

from conformance.backends.amd.checks import checks, counters

RDNA = """
    s_add_u32 s0, s1, 0x12345
    s_and_b64 vcc, exec, s[4:5]
    s_movk_i32 s3, 0x8000
    s_cbranch_execz 65534
    s_delay_alu instid0(VALU_DEP_2) | instskip(SKIP_1) | instid1(SALU_CYCLE_1)
    s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)
    s_load_b128 s[4:7], s[0:1], 0x10
    s_load_b32 s4, s[0:1], s2 offset:0x10
    v_readfirstlane_b32 s0, v255
    v_cmpx_lt_i16 -16, v1
    v_cmp_class_f64 s3, -|v[2:3]|, 3
    v_fmamk_f32 v0, v1, 0x41200000, v2
    v_fma_f32 v0, neg(1.0), |s1|, -v2 clamp div:2
    v_mad_u16 v0, v1, v2, v3 op_sel:[1,0,1,1]
    v_add_co_ci_u32 v0, null, s1, v2, s3
    v_mad_u64_u32 v[0:1], s2, v3, 0x12345, v[4:5]
    v_pk_fma_f16 v0, v1, v2, v3 op_sel:[1,0,0] op_sel_hi:[0,1,0] neg_lo:[0,1,0] neg_hi:[0,0,1]
    v_fma_mixhi_f16 v0, -v1, |v2|, v3 op_sel:[1,0,0] op_sel_hi:[1,0,1]
    v_dual_cndmask_b32 v0, v1, v2 :: v_dual_fmaak_f32 v3, v4, v5, 0x41200000
    ds_load_2addr_stride64_b64 v[0:3], v4 offset0:1 offset1:2
    ds_store_b16_d16_hi v0, v1 offset:65535
    global_load_b96 v[0:2], v[4:5], off offset:-8
    scratch_store_b32 off, v1, s2 offset:4
"""
SAMPLES = {
    "rdna3": RDNA
    + """
    s_waitcnt vmcnt(3) lgkmcnt(0)
    global_store_b32 v0, v1, s[2:3] glc slc dlc
    v_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[16:23], v[0:7]
    """,
    "rdna4": RDNA
    + """
    s_wait_loadcnt_dscnt 0x102
    s_mul_f32 s0, ttmp9, 0.15915494
    global_load_b32 v0, v1, s[2:3] th:TH_LOAD_NT scope:SCOPE_DEV
    global_inv scope:SCOPE_SE
    v_wmma_f32_16x16x16_f16 v[0:7], v[8:11], v[12:15], v[0:7]
    """,
    "cdna": """
    s_mov_b32 m0, -1
    s_and_saveexec_b64 s[0:1], vcc
    s_waitcnt vmcnt(20) lgkmcnt(1)
    s_load_dwordx4 s[4:7], s[0:1], 0x10
    s_load_dword s8, s[0:1], s6
    s_load_dword s8, s[0:1], s6 offset:0x0
    v_addc_co_u32 v0, vcc, 0, v1, vcc
    v_cmp_lt_f32 s[2:3], -v0, |v1|
    v_or_b32_sdwa v0, sext(v1), s2 dst_sel:WORD_1 src0_sel:BYTE_2 src1_sel:DWORD
    v_pk_fma_f32 v[0:1], v[2:3], s[4:5], v[6:7] op_sel_hi:[1,0,1]
    v_accvgpr_read_b32 v0, a3
    v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], a[0:3]
    ds_read2_b32 v[0:1], v2 offset1:4
    global_load_dwordx2 v[0:1], v2, s[4:5] offset:-16 sc0 nt
    v_cvt_pk_f32_fp8 v[0:1], v2
    """,
    "cdna4": """
    v_bitop3_b32 v0, v1, s2, 7 bitop3:0x6c
    v_bitop3_b32 v0, v1, v2, v3 bitop3:1
    v_bitop3_b32 v0, v1, v2, v3
    v_bitop3_b16 v0, v1, v2, v3 bitop3:0x81 op_sel:[1,0,0,1]
    v_cvt_pk_f16_f32 v0, -v1, |s2|
    v_cvt_pk_bf16_f32 v0, v1, v2
    v_maximum3_f32 v0, v1, v2, v3
    v_pk_minimum3_f16 v0, v1, v2, v3
    v_mfma_f32_16x16x32_bf16 a[0:3], v[0:3], v[4:7], a[0:3]
    """,
}
NOT_AN_INSTRUCTION = bytes.fromhex("ffffffff")


def failed(listing):
    return [check for check in checks([listing]) if not (check.passed or check.informational)]


@pytest.mark.parametrize("family", SAMPLES)
def test_every_format_survives(machines, family):
    machine = machines(family)
    code = machine.assemble(SAMPLES[family])
    listing = machine.read(code)
    assert failed(listing) == []
    assert len(listing.instructions) == sum(bool(x.strip()) for x in SAMPLES[family].splitlines())
    assert b"".join(instruction.data for instruction in listing.instructions.values()) == code


def test_a_word_that_is_no_instruction_fails_and_the_rest_is_still_read(machine):
    before, after = machine.assemble("s_nop 1"), machine.assemble("s_endpgm")
    listing = machine.read(before + NOT_AN_INSTRUCTION + after)
    assert [check.name for check in failed(listing)] == ["rebuild", "reassemble"]
    assert failed(listing)[0].message.startswith("test+0x4: ffffffff cannot be decoded")
    assert listing.instructions[8].text == "s_endpgm"


def test_code_that_ends_inside_an_instruction_fails(machine):
    listing = machine.read(machine.assemble("v_mov_b32 v0, 0x12345")[:4])
    assert "cannot be decoded" in failed(listing)[0].message


def test_a_bit_that_is_in_no_field_is_not_rebuilt(machines):
    machine = machines("rdna3")
    code = bytearray(machine.assemble("s_load_b32 s4, s[0:1], 0x10"))
    code[6] |= 0x40
    problem = failed(machine.read(bytes(code)))[0]
    assert problem.name == "rebuild"
    assert "f4000100 f8400010 is rebuilt as f4000100 f8000010" in problem.message


def test_an_instruction_that_we_cannot_print_fails(machine):
    [problem] = failed(machine.read(machine.assemble("ds_swizzle_b32 v0, v1 offset:1")))
    assert problem.name == "reassemble"
    assert "cannot be printed" in problem.message
    assert "LLVM's: ds_swizzle_b32" in problem.message


@pytest.mark.parametrize(
    ("printed", "problem"),
    [("v7", "assembles to 06000f01"), ("v999", "does not assemble")],
)
def test_a_misprint_is_found_among_good_instructions(machine, monkeypatch, printed, problem):
    from conformance.backends.amd import roundtrip

    right = roundtrip.print_instruction
    monkeypatch.setattr(roundtrip, "print_instruction", lambda *a: right(*a).replace("v6", printed))
    code = machine.assemble("\n".join(f"v_add_f32 v0, v1, v{n}" for n in range(10)))
    [check] = failed(machine.new_round_trips().read([("add", code)])[0])
    assert check.name == "reassemble"
    assert check.message.startswith(f"add+0x18: 06000d01 {problem}")
    assert (
        f"ours: v_add_f32_e32 v0, v1, {printed}; LLVM's: v_add_f32_e32 v0, v1, v6" in check.message
    )


def test_another_spelling_is_only_noted(machine, monkeypatch):
    from conformance.backends.amd import roundtrip

    monkeypatch.setattr(roundtrip, "print_instruction", lambda *a: "s_nop 0x1")
    listings = machine.new_round_trips().read([("nop", machine.assemble("s_nop 1"))])
    [note] = [check for check in checks(listings) if not check.passed]
    assert (note.name, note.informational) == ("disassembly", True)


def test_each_distinct_instruction_is_checked_once_and_counted_wherever_it_is(machine, monkeypatch):
    from conformance.backends.amd import roundtrip

    decoded, decode = [], roundtrip.Decoded
    monkeypatch.setattr(roundtrip, "Decoded", lambda *a: decoded.append(a) or decode(*a))
    code = machine.assemble("s_nop 1\ns_nop 2\ns_nop 1\ns_endpgm")
    round_trips = machine.new_round_trips()
    listings = round_trips.read([("a", code), ("b", code)]) + round_trips.read([("c", code)])
    assert len(decoded) == 3
    assert counters(listings) == {
        "kernels": 3,
        "instructions": 12,
        "opcodes": {"s_nop", "s_endpgm"},
    }
