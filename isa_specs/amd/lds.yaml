# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

sets:
  lds_copy_sizes: [ubyte, ushort, dword, dwordx3, dwordx4]

functions: |
  def get_lds_address(lds_offset):
    return state("shared base") + lds_offset[31:0]

  def get_lds_pair_address(address, element_index):
    return get_lds_address(address + element_index * (64 if stride else 1) * get_access_format(size).width // 8)

  def has_lds_copy(size):
    return family == "cdna4" if size in ("dwordx3", "dwordx4") else gen == 9

  def copy_to_lds(size, value):
    byte_count = max(get_access_format(size).width // 8, 4)
    address = get_lds_address((state("m0")[17:2] << 2) + offset + lane() * (4 if byte_count == 4 else 16))
    store(address, byte_count, value, 1, async_group=state("async group"))

instructions:
  - syntax: ds_<verb>_<size>
    summary: Reads the block's local data share (LDS). A d16 load writes one half of the register.
    choices:
      verb: [read, load]
      size: [u8, i8, u16, i16, b32, b64, b96, b128, u8_d16, u8_d16_hi, i8_d16, i8_d16_hi, u16_d16, u16_d16_hi]
    let: {direction: get_load_direction(size), data_type: get_data_type(size), needs_launch: True}
    encoding: ds
    operands: {d: direction data_type, address: u32 vector}
    options: {offset: 0}
    targets: gen > 9 or verb == "read"
    body: |
      loaded_bits = 0
      if is_active():
        loaded_bits = load(get_lds_address(address + offset), get_access_format(size).width // 8, 1)
      d = extend_loaded_bits(size, loaded_bits, d)
    source: CDNA4 ISA 11; RDNA4 ISA 12
    evidence: manual
    examples:
      - asm: "ds_write_b32 v0, v1\nds_read_i8 v2, v0 offset:1"
        thread_count: 1
        given: {v0: 4, v1: 0x1122f344}
        expect: {v2: 0xfffffff3}

  - syntax: ds_<verb>_<size>
    summary: Writes LDS. d16_hi takes the high half of the register.
    choices: {verb: [write, store], size: [b8, b16, b32, b64, b96, b128, b8_d16_hi, b16_d16_hi]}
    let: {data_type: get_data_type(size), needs_launch: True}
    encoding: ds
    operands: {address: u32 vector, a: data_type vector}
    options: {offset: 0}
    targets: gen > 9 or verb == "write"
    body: |
      if is_active():
        store(get_lds_address(address + offset), get_access_format(size).width // 8, extract_stored_bits(size, a), 1)
    source: CDNA4 ISA 11; RDNA4 ISA 12
    evidence: manual
    examples:
      - asm: "ds_store_b8 v31, v31 offset:4\nds_store_b16_d16_hi v0, v1 offset:6\nds_load_b32 v2, v0 offset:4"
        thread_count: 2
        given: {v0: 0, v1: 0x11223344}
        expect: {v2: 0x11220100}

  - syntax: ds_<verb><stride>_<size>
    summary: Reads two elements of LDS. The offsets count elements, or with a stride of 64, groups of 64 elements.
    choices: {verb: [read2, load_2addr], stride: ["", st64, _stride64], size: [b32, b64]}
    let: {data_type: 'f"{size}x2"', needs_launch: True}
    encoding: ds
    operands: {d: out data_type, address: u32 vector}
    options: {offset0: '{"from": 0, "below": 256}', offset1: '{"from": 0, "below": 256}'}
    only: stride in ("", "st64" if verb == "read2" else "_stride64")
    targets: gen > 9 or verb == "read2"
    body: |
      d = [0, 0]
      if is_active():
        d = [load(get_lds_pair_address(address, index), D.width // 8, 1) for index in (offset0, offset1)]
    source: CDNA4 ISA 11; RDNA4 ISA 12
    evidence: manual
    examples:
      - asm: "ds_write_b64 v0, v[0:1] offset:4\nds_read2_b32 v[2:3], v0 offset0:2 offset1:1"
        thread_count: 1
        given: {v0: 4, v1: 7}
        expect: {v2: 7, v3: 4}

  - syntax: ds_<verb><stride>_<size>
    summary: Writes two elements of LDS, with the offsets of the load. If the offsets are equal, only `a` is written.
    choices: {verb: [write2, store_2addr], stride: ["", st64, _stride64], size: [b32, b64]}
    let: {needs_launch: True}
    encoding: ds
    operands: {address: u32 vector, a: size vector, b: size vector}
    options: {offset0: '{"from": 0, "below": 256}', offset1: '{"from": 0, "below": 256}'}
    only: stride in ("", "st64" if verb == "write2" else "_stride64")
    targets: gen > 9 or verb == "write2"
    body: |
      if is_active():
        store(get_lds_pair_address(address, offset0), A.width // 8, a, 1)
        if offset1 != offset0:
          store(get_lds_pair_address(address, offset1), A.width // 8, b, 1)
    source: CDNA4 ISA 11.3; RDNA4 ISA 12
    evidence: manual
    examples:
      - asm: "ds_write2st64_b32 v0, v0, v1 offset1:1\nds_read_b32 v2, v0 offset:256\nds_read_b32 v3, v0"
        thread_count: 1
        given: {v0: 4, v1: 7}
        expect: {v2: 7, v3: 4}

  - syntax: global_load_lds_<size>
    summary: >-
      Copies from a buffer to LDS at M0 + `offset` + 4 * lane, or + 16 * lane for more than a dword. A narrow value is
      extended to a dword. LDS is written asynchronously, until a wait on vmcnt.
    choices: {size: lds_copy_sizes}
    variants: {mode: [vgpr, both]}
    let:
      address_type: get_vgpr_address_type("global", mode)
      base_off: get_off_qualifier(mode, "sgpr")
      needs_launch: True
    encoding: memory
    operands: {address: address_type vector, base: u64 scalar register data base_off}
    options: {offset: get_offset_range("global"), scale_offset: None, cache: get_cache_options("LOAD")}
    targets: has_lds_copy(size) and family != "cdna2"
    body: |
      byte_count = get_access_format(size).width // 8
      if is_active():
        copy_to_lds(size, load(compute_flat_address("global", address, base, byte_count), byte_count, 1))
    source: CDNA4 ISA 10.3
    evidence: manual
    examples:
      - asm: |
          global_load_lds_ubyte v31, s[0:1]
          s_waitcnt vmcnt(0)
          ds_read_b32 v1, v0
        thread_count: 2
        given: {"[s[0:1]]": 0x2211, m0: 8, v0: 12}
        expect: {v1: 0x22}
