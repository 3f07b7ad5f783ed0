# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

sets:
  # What the VGPR operand holds: nothing, a byte offset, a record index, or an index and then an offset.
  buffer_modes: [neither, offset, index, both]

functions: |
  def get_buffer_address_type(mode):
    return "b64" if mode == "both" else "b32"

  def get_buffer_offset_range():
    return {"from": 0, "below": 2 ** 23 if gen == 12 else 4096}

  def get_buffer_flag(mode, name):
    return True if mode in (name, "both") else None

  def get_buffer_base(resource):
    return resource[56:0] if family == "cdna5" else resource[47:0]

  def get_record_count(resource):
    return resource[101:57] if family == "cdna5" else resource[95:64]

  def get_buffer_stride(resource):
    if family == "cdna5":
      return resource[121:108] * [1, 4, 8, 32][resource[123:122]]
    return resource[61:48]

  # gfx90a addresses scratch memory through a descriptor that interleaves the dwords of 64 lanes.
  def is_scratch_resource(resource):
    return family == "cdna2" and resource[63:48] == 0x8000 and resource[119:117] == 7 and resource[127:126] == 0

  def check_buffer_resource(resource):
    if resource[127:126] != 0:
      refuse("the descriptor's type is not that of a buffer")
    if family == "cdna5":
      is_linear = resource[125:124] == 0
    else:
      is_linear = (resource[63] if gen == 9 else resource[63:62]) == 0 and resource[119] == 0
      data_format = resource[114:111] if gen == 9 else resource[113:108]
      if is_linear and data_format == 0 and get_record_count(resource) != 0:
        refuse("the buffer descriptor has the invalid data format 0")
      if gen == 12 and resource[116:115] != 0:
        refuse("a buffer descriptor with a stride scale is not emulated")
    if not is_linear:
      refuse("a buffer descriptor that swizzles, adds the lane index or checks the stride on gfx1250 is not emulated")

  # Return whether the `byte_count` bytes at `byte_offset` in record `index` are in range.
  def is_in_buffer_range(resource, index, byte_offset, scalar_offset, byte_count):
    record_count, stride, end = get_record_count(resource), get_buffer_stride(resource), byte_offset + byte_count
    if family == "cdna5":
      return record_count == 2 ** 45 - 1 or index * stride + scalar_offset + end <= record_count
    if gen == 9 and mode in ("index", "both"):
      if stride == 0 or (index < record_count and end > stride):
        refuse("the range check of an indexed access that does not lie within one record is unknown")
      return index < record_count
    if gen > 9 and resource[125:124] != 3:
      if resource[125:124] == 2:
        return record_count != 0
      return index < record_count and (resource[125:124] == 1 or end <= stride)
    # RDNA's manuals and gem5 subtract the scalar offset from the size, but CDNA's manuals and LLVM do not.
    # Only RDNA's manuals compare the last byte instead of the first.
    is_inside = scalar_offset + end <= record_count
    if not is_inside and (byte_offset < record_count if gen == 9 else end <= record_count):
      refuse("the range check is unknown if a dword crosses the end of the buffer, or passes it only by the scalar offset")
    return is_inside

  # Return `[is_in_range, address]` for the `byte_count` bytes that start at byte `start` of the access.
  def locate_buffer_bytes(resource, vgpr_address, scalar_offset, start, byte_count):
    index = vgpr_address[31:0] if mode in ("index", "both") else 0
    byte_offset = offset + (vgpr_address[63:32] if mode == "both" else vgpr_address[31:0] if mode == "offset" else 0)
    if family != "cdna5":
      byte_offset = byte_offset[31:0]
      if byte_offset + start >= 2 ** 32:
        refuse("the range check is unknown if the offset wraps around within one access")
    if mode in ("neither", "offset") and is_scratch_resource(resource):
      wave_offset = get_buffer_base(resource) + scalar_offset
      if wave_offset % 256 != 0:
        refuse("the scalar offset into scratch memory must be a multiple of 256: one dword for each lane")
      return [True, state("private base") + wave_offset // 64 + byte_offset + start]
    check_buffer_resource(resource)
    is_in_range = is_in_buffer_range(resource, index, byte_offset + start, scalar_offset, byte_count)
    address = get_buffer_base(resource) + scalar_offset + index * get_buffer_stride(resource) + byte_offset + start
    return [is_in_range, check_global_address(address) if is_in_range else address]

  # Each dword has its own range check.
  def load_from_buffer(resource, vgpr_address, scalar_offset, total_bytes):
    byte_count, words = min(total_bytes, 4), [0 for start in range(0, total_bytes, 4)]
    for k in range(len(words)):
      is_in_range, address = locate_buffer_bytes(resource, vgpr_address, scalar_offset, 4 * k, byte_count)
      if is_in_range:
        words[k] = load(address, byte_count, 1)
    return join(words, 32)

instructions:
  - syntax: buffer_load_<size>
    summary: >-
      Reads through a buffer descriptor, at base + scalar offset + index * stride + VGPR offset + `offset`. A dword that
      is out of the descriptor's range is 0.
    choices: {size: load_sizes}
    variants: {mode: buffer_modes}
    let:
      direction: get_load_direction(size)
      data_type: get_data_type(size)
      address_type: get_buffer_address_type(mode)
      address_off: '"off" if mode == "neither" else None'
      offset_qualifier: '"register" if gen == 12 else "inline"'
    encoding: memory
    operands:
      d: direction data_type
      address: address_type vector address_off
      resource: b128 scalar data
      scalar_offset: u32 scalar offset_qualifier
    options:
      idxen: get_buffer_flag(mode, "index")
      offen: get_buffer_flag(mode, "offset")
      offset: get_buffer_offset_range()
      cache: get_cache_options("LOAD")
    targets: is_gfx12_size_suffix(size) == (gen > 9)
    body: |
      loaded_bits = 0
      if is_active():
        loaded_bits = load_from_buffer(resource, address, scalar_offset, get_access_format(size).width // 8)
      d = extend_loaded_bits(size, loaded_bits, d)
    source: CDNA4 ISA 9.1.5; RDNA3 ISA 9.4; CDNA5 ISA 9.4
    evidence: manual
    examples:
      - asm: buffer_load_dwordx2 v[2:3], v0, s[0:3], 0 offen
        given: {"[s[0:1]]": 0x111111112222222233333333, s2: 8, s3: 0x20000, v0: 4}
        expect: {v2: 0x22222222, v3: 0}
      - asm: "s_or_b32 s1, s1, 0x20000\nbuffer_load_u8 v2, v0, s[0:3], null idxen offset:1"
        given: {"[s[0:1]]": 0x44332211, s2: 2, s3: 0x4000, v0: 1}
        expect: {v2: 0x44}

  - syntax: buffer_store_<size>
    summary: Writes through a buffer descriptor, with the address of a load. A dword that is out of range is not written.
    choices: {size: store_sizes}
    variants: {mode: buffer_modes}
    let:
      data_type: get_data_type(size)
      address_type: get_buffer_address_type(mode)
      address_off: '"off" if mode == "neither" else None'
      offset_qualifier: '"register" if gen == 12 else "inline"'
    encoding: memory
    operands:
      a: data_type vector
      address: address_type vector address_off
      resource: b128 scalar data
      scalar_offset: u32 scalar offset_qualifier
    options:
      idxen: get_buffer_flag(mode, "index")
      offen: get_buffer_flag(mode, "offset")
      offset: get_buffer_offset_range()
      cache: get_cache_options("STORE")
    targets: is_gfx12_size_suffix(size) == (gen > 9)
    body: |
      total_bytes, data = get_access_format(size).width // 8, extract_stored_bits(size, a)
      if is_active():
        for start in range(0, total_bytes, 4):
          is_in_range, target = locate_buffer_bytes(resource, address, scalar_offset, start, min(total_bytes, 4))
          if is_in_range:
            store(target, min(total_bytes, 4), data[8 * start + 31 : 8 * start], 1)
    source: CDNA4 ISA 9.1.5; RDNA3 ISA 9.4; CDNA5 ISA 9.4
    evidence: manual
    examples:
      - asm: |
          v_lshlrev_b32 v0, 2, v31
          buffer_store_dword v31, v0, s[0:3], 0 offen
          global_load_dword v1, v0, s[0:1]
        thread_count: 3
        given: {"[s[0:1]]": 0x000000090000000900000009, s2: 8, s3: 0x20000}
        expect: {v1: [0, 1, 9]}
      - asm: |
          buffer_store_dword v0, off, s[0:3], s32 offset:4
          scratch_load_dword v1, off, s32 offset:4
        target: gfx90a
        given: {v0: 5}
        expect: {v1: 5}

  - syntax: s_buffer_load_<size>
    summary: Reads SGPRs through a buffer descriptor and the scalar cache. A dword that is out of range is 0.
    choices: {size: scalar_load_sizes}
    variants: {offset_kind: scalar_offset_kinds}
    let:
      data_type: get_data_type(size)
      offset_type: '"u32" if offset_kind == "sgpr" else "u23" if gen == 12 else "u20"'
      offset_qualifier: '"register" if offset_kind == "sgpr" else "immediate"'
    encoding: smem
    operands: {d: out data_type scalar data, resource: b128 scalar data, index: offset_type scalar offset_qualifier}
    options: {offset: get_scalar_offset_range(False) if offset_kind == "sgpr" else None, cache: get_scalar_cache_options()}
    targets: has_scalar_load(size)
    body: |
      total_bytes, constant_offset = get_access_format(size).width // 8, offset if offset_kind == "sgpr" else 0
      byte_count, words = min(total_bytes, 4), [0 for start in range(0, total_bytes, 4)]
      if get_buffer_stride(resource) != 0:
        refuse("a scalar load through a descriptor with a stride is not emulated, because the manuals disagree on its range")
      for k in range(len(words)):
        start = index + constant_offset + 4 * k
        if start + byte_count <= get_record_count(resource):
          words[k] = load_scalar([get_buffer_base(resource), index + 0, constant_offset + 4 * k], byte_count)
        elif start < get_record_count(resource) or start >= 2 ** 32:
          refuse("the range check is unknown if a dword crosses the end of the buffer, or if the offset wraps around")
      d = extend_loaded_bits(size, join(words, 32), d)
    source: CDNA4 ISA 8.2.1; RDNA3 ISA 8.1.2; CDNA5 ISA 8.1.2
    evidence: manual
    examples:
      - asm: s_buffer_load_dwordx2 s[4:5], s[0:3], 4
        given: {"[s[0:1]]": 0x111111112222222233333333, s2: 8, s3: 0x20000}
        expect: {s4: 0x22222222, s5: 0}

  - syntax: buffer_load_<size>
    summary: With `lds`, copies through a buffer descriptor to LDS, as global_load_lds does. A dword that is out of range is 0.
    choices: {size: lds_copy_sizes}
    variants: {mode: [neither, offset]}
    let: {address_off: '"off" if mode == "neither" else None', needs_launch: True}
    encoding: memory
    operands: {address: b32 vector address_off, resource: b128 scalar data, scalar_offset: u32 scalar inline}
    options:
      offen: get_buffer_flag(mode, "offset")
      offset: get_buffer_offset_range()
      cache: get_cache_options("LOAD")
      lds: True
    targets: has_lds_copy(size)
    body: |
      if is_active():
        copy_to_lds(size, load_from_buffer(resource, address, scalar_offset, get_access_format(size).width // 8))
    source: CDNA4 ISA 9.1.9
    evidence: manual
    examples:
      - asm: |
          buffer_load_dword v31, s[0:3], 0 offen lds
          s_waitcnt vmcnt(0)
          ds_read_b32 v1, v31 offset:8
        thread_count: 1
        given: {"[s[0:1]]": 0x44332211, s2: 4, s3: 0x20000, m0: 8}
        expect: {v1: 0x44332211}
