# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

functions: |
  # Return the lane that the byte address of a `ds_permute_b32` or `ds_bpermute_b32` selects.
  def get_permute_lane(address):
    return lane() & 32 | address >> 2 & 31 if gen == 11 else address >> 2 & wave - 1

  def read_row_lane(old_value, source, column, cross, op_sel):
    n = (lane() & 48 ^ (16 if cross else 0)) | column
    return bits(from_lane(source, n)) if op_sel[0] == 1 or is_lane_active(n) else 0 if op_sel[1] == 1 else bits(old_value)

instructions:
  - syntax: v_readlane_b32
    summary: One lane's value, active or not, into a scalar register.
    encoding: vop3 no_suffix
    operands: {d: out b32 scalar, a: b32 vector, n: b32 scalar inline}
    body: |
      d = from_lane(a, n & wave - 1)
    source: CDNA4 ISA, V_READLANE_B32
    evidence: manual
    examples:
      - {asm: "v_mbcnt_lo_u32_b32 v0, -1, 0\nv_readlane_b32 s0, v0, 5", expect: {s0: 5}}

  - syntax: v_readfirstlane_b32
    summary: The lowest active lane's value, into a scalar register.
    encoding: vop1 no_e64 no_sdwa no_dpp
    operands: {d: out b32 scalar, a: b32 vector}
    body: |
      d = from_first_lane(a, state("exec"))
    source: CDNA4 ISA, V_READFIRSTLANE_B32
    evidence: manual
    examples:
      - {asm: "v_mbcnt_lo_u32_b32 v0, -1, 0\ns_mov_b64 exec, 24\nv_readfirstlane_b32 s0, v0", expect: {s0: 3}}

  - syntax: v_writelane_b32
    summary: Writes a scalar value to one lane, active or not.
    encoding: vop3 no_suffix
    operands: {d: inout b32 unmasked, a: b32 scalar, n: b32 scalar inline}
    body: |
      d = bits(a) if lane() == n & wave - 1 else bits(d)
    source: CDNA4 ISA, V_WRITELANE_B32
    evidence: manual
    examples:
      - {asm: "s_mov_b64 exec, 0\nv_writelane_b32 v0, 7, 5\nv_readlane_b32 s0, v0, 5\nv_readlane_b32 s1, v0, 4",
         given: {v0: 1}, expect: {s0: 7, s1: 1}}

  - syntax: v_mbcnt_<half>_u32_b32
    summary: b plus the set bits of a that belong to lower lanes. With a = -1, lo and then hi compute the lane index.
    choices: {half: [lo, hi]}
    encoding: vop3
    operands: {d: out b32, a: b32, b: b32}
    body: |
      lower_lane_count = min(lane(), 32) if half == "lo" else max(lane() - 32, 0)
      d = (lower_lane_count if a == A.max else sum(split(a & (1 << lower_lane_count) - 1, u1, 32))) + b
    source: CDNA4 ISA, V_MBCNT_LO_U32_B32
    evidence: manual
    examples:
      - {asm: "v_mbcnt_lo_u32_b32 v0, -1, 0\nv_mbcnt_hi_u32_b32 v0, -1, v0\nv_readlane_b32 s0, v0, 40", expect: {s0: 40}}

  - syntax: ds_bpermute<fetch>_b32
    summary: >-
      Each lane reads `a` from lane address / 4, or 0 if that lane is inactive; `fi` also reads an inactive lane. On gfx11,
      each half of a wave64 is permuted separately.
    choices: {fetch: ["", _fi]}
    operands: {d: out b32, address: u32 vector, a: b32 vector}
    options: {offset: 0}
    targets: not fetch or gen == 12
    body: |
      n = get_permute_lane(address + offset)
      d = bits(from_lane(a, n)) if fetch == "_fi" or is_lane_active(n) else 0
    source: CDNA4 ISA, DS_BPERMUTE_B32; RDNA3 ISA 12.5.2; RDNA4 ISA, DS_BPERMUTE_FI_B32
    evidence: manual
    examples:
      - {asm: "v_mbcnt_lo_u32_b32 v0, -1, 0\nds_bpermute_b32 v0, v1, v0 offset:4", given: {v1: 8}, expect: {v0: 3}}

  - syntax: ds_permute_b32
    summary: >-
      Each active lane sends `a` to lane address / 4, and a lane that receives nothing gets 0. If several lanes send to
      one lane, the highest wins on gfx9, and an unspecified one on other targets.
    operands: {d: out b32, address: u32 vector, a: b32 vector}
    options: {offset: 0}
    body: |
      destination = get_permute_lane(address + offset) if is_active() else wave
      d = 0
      for n in range(wave):
        d = bits(from_lane(a, n)) if from_lane(destination, n) == lane() else d
      if gen != 9:
        winner = open(6, "which of the lanes that send to this lane wins", 63) & wave - 1
        d = bits(from_lane(a, winner)) if from_lane(destination, winner) == lane() else d
    source: CDNA4 ISA and RDNA4 ISA, DS_PERMUTE_B32
    evidence: manual
    examples:
      - {asm: "v_mbcnt_lo_u32_b32 v0, -1, 0\nv_lshlrev_b32 v1, 2, v0\nds_permute_b32 v0, v1, v0 offset:8\nv_readlane_b32 s0, v0, 7",
         expect: {s0: 5}}

  - syntax: ds_swizzle_b32
    summary: >-
      Each lane reads `a` from another lane of its group of 32, or 0 if that lane is inactive. `offset` selects an FFT
      permutation, a rotation, a permutation of each four lanes, or AND, OR and XOR masks for the lane index. It can be
      written with LLVM's macro, as in `offset:swizzle(SWAP, 1)`.
    operands: {d: out b32, a: b32 vector}
    options: {offset: 0}
    body: |
      mask, index = offset[4:0], lane() & 31
      if offset >= 0xe000:
        n = join([index[4 - k] for k in range(5)], 1) >> sum([mask[k] for k in range(5)]) | index & mask
      elif offset >= 0xc000:
        if mask != 0:
          refuse("the manuals' pseudocode and examples disagree on a rotation with a nonzero mask in `offset[4:0]`")
        n = index + (-offset[9:5] if offset[10] == 1 else offset[9:5]) & 31
      elif offset >= 0x8000:
        n = index & 28 | offset >> 2 * (index & 3) & 3
      else:
        n = (index & mask | offset[9:5]) ^ offset[14:10]
      n = lane() & 32 | n
      d = bits(from_lane(a, n)) if is_lane_active(n) else 0
    source: CDNA4 ISA, DS_SWIZZLE_B32
    evidence: manual
    examples:
      - {asm: "v_mbcnt_lo_u32_b32 v0, -1, 0\nds_swizzle_b32 v0, v0 offset:swizzle(SWAP,16)\nv_readlane_b32 s0, v0, 3", expect: {s0: 19}}

  - syntax: v_permlane<n>_swap_b32
    summary: >-
      Exchanges the odd groups of 16 or 32 lanes of d with the even groups of e. The value from an inactive lane is
      unspecified without `fi:1`.
    choices: {n: ["16", "32"]}
    encoding: vop1 no_sdwa no_dpp
    operands: {d: inout b32, e: inout b32}
    options: {bound_ctrl: 0, fi: 0}
    targets: family == "cdna4" or (family == "cdna5" and n == "16")
    body: |
      size = 16 if n == "16" else 32
      partner_lane = lane() ^ size
      x, y = [bits(from_lane(z, partner_lane)) if fi == 1 or is_lane_active(partner_lane) else open(32, "an inactive lane")
              for z in [d, e]]
      d, e = [bits(d), x] if lane() & size == 0 else [y, bits(e)]
    source: CDNA4 ISA, V_PERMLANE16_SWAP_B32 and V_PERMLANE32_SWAP_B32
    evidence: manual
    examples:
      - {asm: "v_permlane32_swap_b32 v0, v1\nv_readlane_b32 s0, v0, 32\nv_readlane_b32 s1, v1, 0", given: {v0: 1, v1: 2},
         expect: {s0: 2, s1: 1}}

  - syntax: v_permlane<cross>16_b32
    summary: >-
      Each lane reads the lane that its four bits of high:low name, in its row of 16 or (x) the other row. `op_sel` is
      [fi, bound_ctrl]: an inactive source lane is read with fi, is 0 with bound_ctrl, and otherwise disables the write.
    choices: {cross: ["", x]}
    encoding: vop3
    operands: {d: inout b32, a: b32 vector, low: b32 scalar, high: b32 scalar}
    options: {op_sel: '[0, 0]'}
    targets: gen >= 11
    body: |
      d = read_row_lane(d, a, split(join([low, high], 32), u4, 16)[lane() & 15], cross, op_sel)
    source: RDNA4 ISA 7.9.1, V_PERMLANE16_B32 and V_PERMLANEX16_B32
    evidence: manual
    examples:
      - {asm: "v_mbcnt_lo_u32_b32 v0, -1, 0\nv_permlanex16_b32 v0, v0, 3, 0\nv_readlane_b32 s0, v0, 0", expect: {s0: 19}}
      - {asm: "v_mov_b32 v1, 7\ns_mov_b32 exec_lo, 1\nv_permlanex16_b32 v0, v1, 0, 0 op_sel:[1,0]\nv_readlane_b32 s0, v0, 0",
         expect: {s0: 7}}

  - syntax: v_permlane<cross>16_var_b32
    summary: v_permlane16_b32 or v_permlanex16_b32, with each lane's source in the low four bits of `column`.
    choices: {cross: ["", x]}
    encoding: vop3 no_dpp
    operands: {d: inout b32, a: b32 vector, column: b32 vector}
    options: {op_sel: '[0, 0]'}
    targets: gen == 12
    body: |
      d = read_row_lane(d, a, column[3:0], cross, op_sel)
    source: RDNA4 ISA, V_PERMLANE16_VAR_B32 and V_PERMLANEX16_VAR_B32; LLVM's intrinsics for `op_sel`
    evidence: manual
    examples:
      - {asm: "v_mbcnt_lo_u32_b32 v0, -1, 0\nv_permlanex16_var_b32 v0, v0, v0\nv_readlane_b32 s0, v0, 2", expect: {s0: 18}}

  - syntax: v_permlane_<op>_b32
    summary: >-
      In each group of `size` lanes, a lane reads lane b (bcast), or its own index minus b (up), plus b (down) or XOR b,
      active or not. It reads itself if that lane is out of range.
    choices: {op: [bcast, up, down, xor]}
    encoding: vop3
    operands: {d: out b32, a: b32 vector, b: u32 scalar, size: u32 scalar}
    targets: family == "cdna5"
    body: |
      if size == 0 or size > wave or size & size - 1 != 0:
        refuse("the group size must be a power of 2, and at most the wave size")
      first_lane = lane() & -size
      n = first_lane | b & size - 1 if op == "bcast" else lane() - b if op == "up" else lane() + b if op == "down" else lane() ^ b
      is_in_range = n < first_lane + size and (op == "xor" or n >= first_lane)
      d = from_lane(a, n & wave - 1 if is_in_range else lane())
    source: CDNA5 ISA, V_PERMLANE_BCAST_B32, V_PERMLANE_UP_B32, V_PERMLANE_DOWN_B32 and V_PERMLANE_XOR_B32
    evidence: manual
    examples:
      - {asm: "v_mbcnt_lo_u32_b32 v0, -1, 0\nv_permlane_down_b32 v0, v0, 3, 8\nv_readlane_b32 s0, v0, 12\nv_readlane_b32 s1, v0, 13",
         expect: {s0: 15, s1: 13}}

  - syntax: v_permlane64_b32
    summary: Each lane of a wave64 reads the same lane of the other half, active or not. A wave32 does nothing.
    encoding: vop1 no_e64 no_sdwa no_dpp
    let: {direction: '"out" if wave == 64 else "inout"'}
    operands: {d: direction b32, a: b32 vector}
    targets: family in ("rdna3", "rdna35", "rdna4")
    body: |
      if wave == 64:
        d = from_lane(a, lane() ^ 32)
    source: RDNA4 ISA, V_PERMLANE64_B32
    evidence: manual
    examples:
      - {asm: "v_mbcnt_lo_u32_b32 v0, -1, 0\nv_permlane64_b32 v0, v0\nv_readlane_b32 s0, v0, 35", target: "gfx1201:wave64",
         expect: {s0: 3}}
