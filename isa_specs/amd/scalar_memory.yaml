# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

sets:
  scalar_load_sizes: [dword, dwordx2, dwordx4, dwordx8, dwordx16, b32, b64, b96, b128, b256, b512, u8, i8, u16, i16]
  scalar_offset_kinds: [constant, sgpr]

functions: |
  def has_scalar_load(size):
    return gen == 12 if size in ("b96", "u8", "i8", "u16", "i16") else gen > 9 or not is_gfx12_size_suffix(size)

  def get_scalar_offset_range(is_signed):
    limit = 2 ** 23 if gen == 12 else 2 ** 20
    return {"from": -limit if is_signed else 0, "below": limit}

  def get_scalar_cache_options():
    if gen < 12:
      return {"group": {"glc": False, "dlc": False if gen == 11 else None}}
    return {"group": {"th": {"keywords": ["TH_LOAD_RT", "TH_LOAD_NT", "TH_LOAD_HT"], "default": "TH_LOAD_RT"},
                      "scope": get_scope_option(), "nv": False if family == "cdna5" else None}}

  # The hardware ignores the low bits of the address, and the manuals disagree on whether it does so before the sum.
  def load_scalar(terms, byte_count):
    alignment, address = min(byte_count, 4), sum(terms)[63:0]
    if address % alignment == 0 and any([term % alignment != 0 for term in terms]):
      refuse("the base and the offsets of a scalar load must each be aligned")
    return load(check_global_address(address), byte_count, alignment)

instructions:
  - syntax: s_load_<size>
    summary: >-
      Reads SGPRs through the scalar cache, whatever EXEC is. Vector stores do not update that cache, so reading bytes
      that the code has stored is a fault.
    choices: {size: scalar_load_sizes}
    variants: {offset_kind: scalar_offset_kinds}
    let:
      data_type: get_data_type(size)
      offset_type: '"u32" if offset_kind == "sgpr" else "s24" if gen == 12 else "s21"'
      offset_qualifier: '"register" if offset_kind == "sgpr" else "immediate"'
    encoding: smem
    operands: {d: out data_type scalar data, base: u64 scalar register data, index: offset_type scalar offset_qualifier}
    options:
      offset: get_scalar_offset_range(True) if offset_kind == "sgpr" else None
      scale_offset: False if family == "cdna5" and offset_kind == "sgpr" else None
      cache: get_scalar_cache_options()
    targets: has_scalar_load(size)
    body: |
      byte_count = get_access_format(size).width // 8
      terms = [base + 0, index * (byte_count if scale_offset else 1), offset if offset_kind == "sgpr" else 0]
      if terms[1] + terms[2] < 0 and offset_kind == "sgpr":
        refuse("the sum of the offsets of a scalar load is negative, which is undefined")
      d = extend_loaded_bits(size, load_scalar(terms, byte_count), d)
    source: CDNA4 ISA 8; RDNA4 ISA 8.1
    evidence: manual
    examples:
      - {asm: "s_load_dword s2, s[0:1], 0x4", given: {"[s[0:1]]": 0x1122334455667788}, expect: {s2: 0x11223344}}
      - {asm: "s_load_i8 s2, s[0:1], s3 offset:1", given: {"[s[0:1]]": 0x11f23344, s3: 1}, expect: {s2: 0xfffffff2}}

  - syntax: s_dcache_<action>
    summary: Invalidates the scalar cache, or writes it back.
    choices: {action: [inv, inv_vol, wb, wb_vol]}
    undefined: a scalar load can read only memory that the code has not written
    source: CDNA4 ISA 8.2.2
    evidence: manual
