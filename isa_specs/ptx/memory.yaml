# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

sets:
  stored: [b8, b16, b32, b64, b128, u8, u16, u32, u64, s8, s16, s32, s64, f32, f64]
  vector: [v2, v4, v8]
  window_names: [global, shared, "shared::cta", "shared::cluster", local, const, param, "param::entry"]

functions: |
  def get_vector_length(vector):
    return {None: 1, "v2": 2, "v4": 4, "v8": 8}[vector]

  def get_state_space(modifier):
    # A cluster has one block, so its shared memory is that of the block.
    return {None: None, "global.nc": "global", "shared::cta": "shared", "global": "global",
            "shared": "shared", "local": "local", "const": "const", "param": "param", "param::entry": "param",
            "shared::cluster": "shared"}[modifier]

  def is_invalid_vector_size(type, element_count, space):
    width = element_count * element(type).width
    is_wide = width == 256 and type != "b128" and space in (None, "global")
    return (width > 128 or element_count == 8) and not is_wide

  def get_access_min_sm(type, element_count, access, space_name):
    if element_count * element(type).width == 256:
      return 100
    return 90 if space_name == "shared::cluster" else 70 if type == "b128" or access == "weak" else 50

  def to_generic_address(space, address):
    if space == "global":
      fault(address >= state("shared window"), "{} is not a global address", address)
    return (address + state(f"{space} window"))[63:0] if space else address

instructions:
  - syntax: ld{.<access>}{.<space_name>}{.<vector>}.<type>
    summary: >-
      Loads one value or a vector. The address must be a multiple of the total size. The cache modifiers change no
      value for one thread. With .nc, the kernel must not write the loaded bytes.
    choices:
      access: [weak, volatile, ca, cg, cs, lu, cv]
      space_name: [global, global.nc, shared, "shared::cta", "shared::cluster", local, const, param, "param::entry"]
      type: stored
    let:
      length: get_vector_length(vector)
      space: get_state_space(space_name)
      data_type: f"{type}x{length}" if vector else type
      brace_qualifier: '"vector" if vector else None'
      prefetch: '"prefetchable" if space in (None, "global") else None'
      eviction: '"evictable" if space in (None, "global") and access in (None, "weak") else None'
      policy_qualifier: '"hintable" if space in (None, "global") and access != "volatile" else None'
    operands: {d: out data_type wider brace_qualifier, a: u64 address space prefetch eviction policy_qualifier}
    illegal:
      the vector width must be at most 128 bits, or 256 in global memory: is_invalid_vector_size(type, length, space)
      .nc can be combined only with .ca, .cg or .cs: space_name == "global.nc" and access not in (None, "ca", "cg", "cs")
      .volatile requires global, shared or local memory: access == "volatile" and space in ("const", "param")
    targets: sm >= get_access_min_sm(type, length, access, space_name)
    min_version:
      7.8: space_name == "shared::cta"
      8.3: type == "b128" or space_name == "param::entry"
      8.8: length * element(type).width == 256
      9.1: access == "volatile" and space == "local"
    body: |
      d = split(load(to_generic_address(space, a), length * D.width // 8, read_only=space_name == "global.nc"), D, length)
      d = d if vector else d[0]
    source: PTX ISA 9.7.9.8-9
    evidence: manual
    examples:
      - asm: ".const .align 2 .s8 t[4] = {1, -2, 3}; ld.const.v2.s8 {a, d}, [t]; add.s32 d, d, a;"
        expect: {d: 0xffffffff}

  - syntax: ld{.<space_name>}{.<vector>}.<type>.proxy::readonly
    summary: Loads one value or a vector that the kernel must not write.
    choices: {space_name: [global, global.nc], type: stored}
    let:
      length: get_vector_length(vector)
      space: get_state_space(space_name)
      data_type: f"{type}x{length}" if vector else type
      brace_qualifier: '"vector" if vector else None'
    operands: {d: out data_type wider brace_qualifier, a: u64 address space}
    illegal:
      the vector width must be at most 128 bits, or 256 in global memory: is_invalid_vector_size(type, length, space)
    targets: sm >= max(90, get_access_min_sm(type, length, None, space_name))
    min_version: {9.4: True}
    body: |
      d = split(load(to_generic_address(space, a), length * D.width // 8, read_only=True), D, length)
      d = d if vector else d[0]
    source: PTX ISA 9.4, section 9.7.10.8
    evidence: manual
    examples:
      - {asm: ".global .u32 t[2] = {5, 6}; ld.global.u32.proxy::readonly d, [t+4];", expect: {d: 6}}

  - syntax: ldu{.<space>}{.<vector>}.<type>
    summary: Loads from an address that is the same for the whole warp. The kernel must not write the loaded bytes.
    choices: {space: [global], vector: [v2, v4], type: stored}
    let:
      length: get_vector_length(vector)
      data_type: f"{type}x{length}" if vector else type
      brace_qualifier: '"vector" if vector else None'
    operands: {d: out data_type wider brace_qualifier, a: u64 address space}
    illegal:
      the vector width must be at most 128 bits: length * element(type).width > 128
    targets: sm >= 70 or type != "b128"
    min_version: {8.3: type == "b128"}
    body: |
      d = split(load(to_generic_address("global", a), length * D.width // 8, read_only=True), D, length)
      d = d if vector else d[0]
    source: PTX ISA 9.7.9.10
    evidence: manual
    examples:
      - {asm: ".global .u32 t[2] = {5, 6}; ldu.global.u32 d, [t+4];", expect: {d: 6}}

  - syntax: st{.<access>}{.<space_name>}{.<vector>}.<type>
    summary: >-
      Stores one value or a vector. The address must be a multiple of the total size. In a vector of 256 bits, an
      element `_` is not stored.
    choices:
      access: [weak, volatile, wb, cg, cs, wt]
      space_name: [global, shared, "shared::cta", "shared::cluster", local]
      type: stored
    let:
      length: get_vector_length(vector)
      space: get_state_space(space_name)
      data_type: f"{type}x{length}" if vector else type
      brace_qualifier: '"vector" if vector else None'
      eviction: '"evictable" if space in (None, "global") and access in (None, "weak") else None'
      policy_qualifier: '"hintable" if space in (None, "global") and access != "volatile" else None'
      sink_qualifier: '"sparse" if length * element(type).width == 256 else None'
    operands: {a: u64 address space eviction policy_qualifier, b: data_type wider plain brace_qualifier sink_qualifier}
    illegal:
      the vector width must be at most 128 bits, or 256 in global memory: is_invalid_vector_size(type, length, space)
    targets: sm >= get_access_min_sm(type, length, access, space_name)
    min_version:
      7.8: space_name == "shared::cta"
      8.3: type == "b128"
      8.8: length * element(type).width == 256
      9.1: access == "volatile" and space == "local"
    body: |
      address, size = to_generic_address(space, a), B.width // 8
      if sink_qualifier and state("sink mask") != 0:
        fault(address % 32 != 0, "the address {} is not a multiple of 32", address)
        for k in range(length):
          if not state("sink mask")[k]:
            store(address + k * size, size, b[k])
      else:
        store(address, length * size, join(b if vector else [b], B.width))
    source: PTX ISA 9.7.9.11
    evidence: manual
    examples:
      - {asm: ".local .b32 t; st.local.v2.b16 [t], {1, 2}; ld.local.b32 d, [t];", expect: {d: 0x00020001}}

  - syntax: <op>.mmio.<order>.sys{.global}.<type>
    summary: Accesses a register of a memory-mapped device.
    choices: {op: [ld, st], order: [relaxed, acquire, release], type: stored}
    illegal:
      a load cannot release and a store cannot acquire: order == ("release" if op == "ld" else "acquire")
    targets: sm >= 70
    undefined: its result is unknown, because it depends on a memory-mapped device
    source: PTX ISA 9.4, sections 9.7.10.8 and 9.7.10.11
    evidence: manual

  - syntax: <op>.<space_name>{.<vector>}.<type>
    summary: Reads or writes part of a parameter that the instruction names.
    choices: {op: [ld, st], space_name: [param, "param::entry", "param::func"], vector: [v2, v4], type: stored}
    let:
      length: get_vector_length(vector)
      data_type: f"{type}x{length}" if vector else type
      brace_qualifier: '"vector" if vector else None'
      d_qualifier: '"wider" if op == "ld" else "parameter"'
      a_qualifier: '"wider" if op == "st" else "parameter"'
    operands: {d: out data_type d_qualifier brace_qualifier, a: data_type a_qualifier plain brace_qualifier}
    illegal:
      the vector width must be at most 128 bits: length * element(type).width > 128
      a kernel's parameters are read-only: op == "st" and space_name == "param::entry"
    targets: sm >= 70 or type != "b128"
    min_version: {8.3: type == "b128" or space_name != "param"}
    body: |
      d = a
    source: PTX ISA 5.1.6, 9.7.9.8, 9.7.9.11
    evidence: manual
    examples:
      - {asm: ".param .b32 p; st.param.b32 [p], 0x12345678; ld.param.b16 d, [p+2];", expect: {d: 0x1234}}

  - syntax: cvta{.to}.<space_name>.u64
    summary: Turns an address in a state space into a generic one or, with .to, the reverse.
    choices: {space_name: window_names}
    let:
      space: get_state_space(space_name)
      symbol_qualifier: None if to else "symbol"
    operands: {d: out u64, a: u64 plain symbol_qualifier space}
    targets: sm >= (90 if space_name == "shared::cluster" else 70 if space == "param" else 50)
    min_version: {7.7: space_name == "param", 7.8: space_name == "shared::cta", 8.3: space_name == "param::entry"}
    body: |
      d = a - state(f"{space} window") if to else a + state(f"{space} window")
    source: PTX ISA 9.7.9.20
    evidence: manual
    examples:
      - {asm: ".local .b32 t; cvta.local.u64 p, t; st.b32 [p], 7; ld.local.b32 d, [t];", expect: {d: 7}}
