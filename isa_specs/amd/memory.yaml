# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

sets:
  addressing: [flat, global]
  flat_spaces: [flat, global, scratch]
  # The registers that form an address: a VGPR, an SGPR, both or neither.
  address_modes: [vgpr, sgpr, both, neither]
  load_sizes: [ubyte, sbyte, ushort, sshort, dword, dwordx2, dwordx3, dwordx4, u8, i8, u16, i16, b32, b64, b96, b128,
               ubyte_d16, ubyte_d16_hi, sbyte_d16, sbyte_d16_hi, short_d16, short_d16_hi,
               d16_u8, d16_hi_u8, d16_i8, d16_hi_i8, d16_b16, d16_hi_b16]
  store_sizes: [byte, short, dword, dwordx2, dwordx3, dwordx4, b8, b16, b32, b64, b96, b128,
                byte_d16_hi, short_d16_hi, d16_hi_b8, d16_hi_b16]

functions: |
  def get_access_format(size):
    return {"ubyte": u8, "sbyte": s8, "ushort": u16, "sshort": s16, "byte": b8, "short": b16, "u8": u8, "i8": s8,
            "u16": u16, "i16": s16, "b8": b8, "b16": b16, "dword": b32, "b32": b32, "dwordx2": b64, "b64": b64,
            "dwordx3": b96, "b96": b96, "dwordx4": b128, "b128": b128, "dwordx8": b256, "b256": b256,
            "dwordx16": b512, "b512": b512,
            "ubyte_d16": u8, "ubyte_d16_hi": u8, "sbyte_d16": s8, "sbyte_d16_hi": s8, "short_d16": b16,
            "byte_d16_hi": b8, "short_d16_hi": b16, "d16_hi_b8": b8, "d16_b16": b16, "d16_hi_b16": b16,
            "d16_u8": u8, "d16_hi_u8": u8, "d16_i8": s8, "d16_hi_i8": s8,
            "u8_d16": u8, "u8_d16_hi": u8, "i8_d16": s8, "i8_d16_hi": s8, "u16_d16": u16, "u16_d16_hi": u16,
            "b8_d16_hi": b8, "b16_d16_hi": b16}[size]

  # Whether `size` is a suffix that gfx11 introduced, and that gfx9 lacks.
  def is_gfx12_size_suffix(size):
    return size in ("u8", "i8", "u16", "i16", "b8", "b16", "b32", "b64", "b96", "b128", "b256", "b512", "d16_u8", "d16_i8",
                    "d16_b16", "d16_hi_u8", "d16_hi_i8", "d16_hi_b8", "d16_hi_b16")

  def is_low_half_access(size):
    return size in ("ubyte_d16", "sbyte_d16", "short_d16", "d16_u8", "d16_i8", "d16_b16", "u8_d16", "i8_d16", "u16_d16")

  def is_high_half_access(size):
    return size in ("ubyte_d16_hi", "sbyte_d16_hi", "byte_d16_hi", "short_d16_hi", "d16_hi_u8", "d16_hi_i8", "d16_hi_b8",
                    "d16_hi_b16", "u8_d16_hi", "i8_d16_hi", "u16_d16_hi", "b8_d16_hi", "b16_d16_hi")

  def get_load_direction(size):
    return "inout" if is_low_half_access(size) or is_high_half_access(size) else "out"

  def get_data_type(size):
    return f"b{max(get_access_format(size).width, 32)}"

  # Return the destination after a load of `loaded_bits`. With SRAM ECC, which only the CDNA targets have, a d16 load
  # does not preserve the other half of `destination`.
  def extend_loaded_bits(size, loaded_bits, destination):
    value = frombits(get_access_format(size), loaded_bits) + 0
    if get_load_direction(size) == "out":
      return value
    if gen == 9 or family == "cdna5":
      destination = open(32, "the other half of a d16 load with SRAM ECC")
    return insert_element(bits(b32(destination)), 1 if is_high_half_access(size) else 0, 16, value)

  def extract_stored_bits(size, data):
    low = 16 if is_high_half_access(size) else 0
    return data[low + get_access_format(size).width - 1 : low]

  def get_offset_range(space):
    return {"from": -2 ** 23, "below": 2 ** 23} if gen == 12 else {"from": 0 if space == "flat" else -4096, "below": 4096}

  # The cache policy changes no value. `kind` is LOAD, STORE or ATOMIC. An atomic has `returns` set if its policy must
  # ask for the previous value.
  def get_cache_options(kind, returns=False):
    first_flag = False if kind != "ATOMIC" else True if returns else None
    if gen < 12:
      if family in ("cdna3", "cdna4"):
        return {"group": {"sc0": first_flag, "nt": False, "sc1": False}}
      return {"group": {"glc": first_flag, "slc": False, "dlc": False if gen == 11 else None}}
    hints = {"LOAD": ["RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", "BYPASS"], "ATOMIC": ["RT", "NT"],
             "STORE": ["RT", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB", "BYPASS"]}[kind]
    hint = {"keywords": [f"TH_{kind}_{name}" for name in hints], "default": f"TH_{kind}_RT"}
    return {"group": {"th": {"keywords": ["TH_ATOMIC_RETURN", "TH_ATOMIC_NT_RETURN"]} if returns else hint,
                      "scope": get_scope_option(), "nv": False if family == "cdna5" else None}}

  def get_scope_option():
    return {"keywords": ["SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"], "default": "SCOPE_CU"}

  def has_address_mode(space, mode):
    if space == "scratch":
      return family != "cdna2" or mode in ("vgpr", "sgpr")
    return mode == "vgpr" or (mode == "both" and (space == "global" or family == "cdna5"))

  def get_vgpr_address_type(space, mode):
    if space == "scratch":
      return "u32"
    return "u64" if mode == "vgpr" else "s32" if family == "cdna5" else "u32"

  def get_sgpr_address_type(space, mode):
    return "u32" if space == "scratch" else None if space == "flat" and mode == "vgpr" else "u64"

  def get_off_qualifier(mode, register_kind):
    return None if mode in (register_kind, "both") else "off"

  def get_scale_offset_option(space, mode):
    return False if family == "cdna5" and (mode == "both" or (space == "scratch" and mode == "vgpr")) else None

  def get_scratch_address(lane_offset):
    return state("private base") + lane_offset[31:0]

  # Return the address in the emulator's flat address space. An operand that is `off` is 0.
  def compute_flat_address(space, vgpr_address, sgpr_address, byte_count):
    address = sgpr_address + vgpr_address * (byte_count if scale_offset else 1) + offset
    if space == "scratch":
      return get_scratch_address(address)
    address = address[63:0]
    if space == "global":
      return check_global_address(address)
    if address >> 58 == state("private base") >> 58:
      if family == "cdna2" and state("flat_scratch") != 0:
        refuse("FLAT_SCRATCH must hold the base of the wave's scratch memory")
      if family == "cdna5":
        if address[57:32] != lane() << 20:
          refuse("a flat address must be in the scratch memory of the lane that uses it")
        address = get_scratch_address(address)
    return address

  def check_global_address(address):
    fault(address >> 32 in (state("shared base") >> 32, state("private base") >> 32),
          "only a `flat_` instruction can access the aperture address {}", address)
    return address

instructions:
  - syntax: <space>_load_<size>
    summary: >-
      Reads a buffer, a constant table or scratch memory. A `flat_` address can also be in the aperture of LDS. The
      address is a VGPR plus an SGPR base plus `offset`, and `scale_offset` multiplies the VGPR by the size. A d16 load
      writes one half of the register.
    choices: {space: flat_spaces, size: load_sizes}
    variants: {mode: address_modes}
    let:
      direction: get_load_direction(size)
      data_type: get_data_type(size)
      address_type: get_vgpr_address_type(space, mode)
      address_off: get_off_qualifier(mode, "vgpr")
      base_type: get_sgpr_address_type(space, mode)
      base_off: get_off_qualifier(mode, "sgpr")
    encoding: memory
    operands: {d: direction data_type, address: address_type vector address_off, base: base_type scalar register data base_off}
    options: {offset: get_offset_range(space), scale_offset: 'get_scale_offset_option(space, mode)', cache: get_cache_options("LOAD")}
    only: has_address_mode(space, mode)
    targets: gen > 9 or not is_gfx12_size_suffix(size)
    body: |
      byte_count, loaded_bits = get_access_format(size).width // 8, 0
      if is_active():
        loaded_bits = load(compute_flat_address(space, address, base if base_type else 0, byte_count), byte_count, 1)
      d = extend_loaded_bits(size, loaded_bits, d)
    source: CDNA4 ISA 10; RDNA4 ISA, FLAT_LOAD_D16_U8; CDNA5 ISA, "Global Addressing"
    evidence: manual
    examples:
      - {asm: "flat_load_ushort v0, v[2:3] offset:2", given: {"[v[2:3]]": 0x87654321}, expect: {v0: 0x8765}}
      - {asm: "global_load_sbyte v0, v0, s[0:1]", given: {"[s[0:1]]": 0x03fe01, v0: 1}, expect: {v0: 0xfffffffe}}
      - {asm: "flat_load_d16_hi_i8 v2, v[0:1]", given: {"[v[0:1]]": 0xfe, v2: 0x1234}, expect: {v2: 0xfffe1234}}

  - syntax: <space>_store_<size>
    summary: Writes a buffer, scratch memory or LDS, with the address of a load. d16_hi takes the high half of the register.
    choices: {space: flat_spaces, size: store_sizes}
    variants: {mode: address_modes}
    let:
      data_type: get_data_type(size)
      address_type: get_vgpr_address_type(space, mode)
      address_off: get_off_qualifier(mode, "vgpr")
      base_type: get_sgpr_address_type(space, mode)
      base_off: get_off_qualifier(mode, "sgpr")
    encoding: memory
    operands: {address: address_type vector address_off, a: data_type vector, base: base_type scalar register data base_off}
    options: {offset: get_offset_range(space), scale_offset: 'get_scale_offset_option(space, mode)', cache: get_cache_options("STORE")}
    only: has_address_mode(space, mode)
    targets: gen > 9 or not is_gfx12_size_suffix(size)
    body: |
      byte_count = get_access_format(size).width // 8
      if is_active():
        store(compute_flat_address(space, address, base if base_type else 0, byte_count), byte_count, extract_stored_bits(size, a), 1)
    source: CDNA4 ISA 10
    evidence: manual
    examples:
      - {asm: "flat_store_byte_d16_hi v[0:1], v2", given: {v2: 0x12345678}, expect: {"[v[0:1]]": 0x34}}
      - {asm: "scratch_store_dword off, v0, s32 offset:4\nscratch_load_ubyte v1, v2, s32", given: {v0: 0x1122, v2: 5}, expect: {v1: 0x11}}
      - {asm: "s_mov_b64 exec, 0\nflat_store_dword v[0:1], v2", given: {v2: 1}, expect: {v2: 1}}

  - syntax: <space>_prefetch_b8
    summary: Loads a cache line, with the address of a load. It changes no value, and an invalid address is no fault.
    choices: {space: addressing}
    variants: {mode: [vgpr, both]}
    let:
      address_type: get_vgpr_address_type(space, mode)
      base_type: get_sgpr_address_type(space, mode)
      base_off: get_off_qualifier(mode, "sgpr")
    encoding: memory
    operands: {address: address_type vector, base: base_type scalar register data base_off}
    options: {offset: get_offset_range(space), cache: get_cache_options("LOAD")}
    targets: family == "cdna5"
    body: |
      pass
    source: CDNA5 ISA 10.5
    evidence: manual
    examples:
      - {asm: "global_prefetch_b8 v0, s[0:1] scope:SCOPE_SE", given: {v0: 1, s0: 0, s1: 0}, expect: {v0: 1}}

  - syntax: global_<action>
    summary: Invalidates the vector caches up to `scope`, or writes them back. It changes no value.
    choices: {action: [inv, wb, wbinv]}
    encoding: memory
    options: {scope: get_scope_option()}
    targets: gen == 12
    body: |
      pass
    source: RDNA4 ISA, GLOBAL_INV
    evidence: manual
    examples:
      - {asm: "global_inv scope:SCOPE_SE", given: {v0: 1}, expect: {v0: 1}}

  - syntax: buffer_<action>
    summary: Invalidates a vector cache, or writes it back. It changes no value.
    choices: {action: [inv, wbl2, invl2, wbinvl1, wbinvl1_vol, gl0_inv, gl1_inv]}
    let: {flag_default: 'False if family in ("cdna3", "cdna4") else None'}
    encoding: memory
    options: {sc0: flag_default, sc1: flag_default}
    targets: >-
      gen == 11 if action in ("gl0_inv", "gl1_inv") else gen == 9 if action == "wbl2" else
      family in ("cdna3", "cdna4") if action == "inv" else family == "cdna2"
    body: |
      pass
    source: CDNA4 ISA, BUFFER_INV; RDNA3 ISA, BUFFER_GL0_INV
    evidence: manual
    examples:
      - {asm: "buffer_wbl2 sc1\nbuffer_inv sc0 sc1", given: {v0: 1}, expect: {v0: 1}}

  - syntax: s_waitcnt_vscnt
    summary: Waits until at most `count` vector stores are pending. It changes no value.
    encoding: sop
    operands: {register_count: b32 null, count: u16 immediate}
    targets: gen == 11
    body: |
      pass
    source: RDNA3 ISA 5.6
    evidence: manual
    examples:
      - {asm: "s_waitcnt_vscnt null, 0x0", given: {v0: 1}, expect: {v0: 1}}
