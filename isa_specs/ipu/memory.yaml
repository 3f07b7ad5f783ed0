# yaml-language-server: $schema=../schema.json
version: 2
dialect: ipu

sets:
  loaded: ["32", "64", "128", z8, z16, s8, s16, b8, b16]

functions: |
  def get_access_size(suffix):
    return {"32": 4, "64": 8, "128": 16, "z8": 1, "s8": 1, "b8": 1, "z16": 2, "s16": 2, "b16": 2}[suffix]

  def get_main_file_qualifier(suffix):
    return "m" if suffix in ("z8", "z16", "s8", "s16", "32") else None

  def check_address_mapped(address):
    fault(not memory_start <= address < memory_end, "address {} is outside the tile's memory", address)

  def load_tile_memory(suffix, address):
    address, size = address[31:0], get_access_size(suffix)
    value = load(address, size)
    check_address_mapped(address)
    if size == 16:
      fault(address < interleaved_start, "a 16-byte load requires an address in interleaved memory, got {}", address)
    if suffix in ("s8", "s16"):
      return frombits(format(suffix), value)
    return broadcast_value(value, 4 // size) if suffix in ("b8", "b16") else value

  def store_tile_memory(size, address, value):
    store(address[31:0], size, value)
    check_address_mapped(address[31:0])

  def get_memory_element(address):
    # A memory element (bank) has 16 KiB. In the interleaved region they form pairs, and bit 3 of `address` selects one.
    return address >> 14 if address < interleaved_start else address >> 15 << 1 | address[3]

  def pack_addresses(x, y, z):
    return join([x[20:0] | z[10:0] << 21, y[20:0] | z[20:11] << 21], 32)

  def get_stride_bytes(strides, selector):
    return 8 * (1 if selector == 0 else split(strides, s10, 3)[selector - 1])

instructions:
  - syntax: ld<suffix>
    summary: >-
      Loads from base + delta + size * offset. z extends with zeros, s with the sign, and b fills the register with
      copies. delta may be omitted.
    choices: {suffix: loaded}
    let:
      type: f"b{max(32, 8 * get_access_size(suffix))}"
      main_file: get_main_file_qualifier(suffix)
      aux_file: '"a" if suffix == "32" or not main_file else None'
    operands: {d: out type main_file aux_file, base: u32 m, delta: u32 m optional, offset: u32 m z12}
    body: |
      d = load_tile_memory(suffix, base + delta + get_access_size(suffix) * offset)
    source: Tile Vertex ISA, ld32 and related instructions
    evidence: manual
    examples:
      - {asm: "lds8 $m1, $m0, 2", given: {"[$m0]": 0x44f32211}, expect: {$m1: 0xfffffff3}}

  - syntax: ld<suffix>step
    summary: Loads from base + delta, and then adds size * step to delta.
    choices: {suffix: loaded}
    let:
      type: f"b{max(32, 8 * get_access_size(suffix))}"
      main_file: get_main_file_qualifier(suffix)
      aux_file: '"a" if suffix == "32" or not main_file else None'
    operands: {d: out type main_file aux_file, base: u32 m, delta: inout u32 m step, stride: s32 m s8}
    body: |
      d = load_tile_memory(suffix, base + delta)
      delta = delta + get_access_size(suffix) * stride
    source: Tile Vertex ISA, ld32step and related instructions
    evidence: manual
    examples:
      - {asm: "ldz16step $m2, $m0, $m1+=, 3", given: {"[$m0]": 0x44332211, $m1: 2}, expect: {$m2: 0x4433, $m1: 8}}

  - syntax: st<suffix>
    summary: Stores at base + delta + size * offset. delta may be omitted. There is no narrower store.
    choices: {suffix: ["32", "64"]}
    let: {type: 'f"b{suffix}"'}
    operands: {x: type a, base: u32 m, delta: u32 m optional, offset: u32 m z12}
    body: |
      store_tile_memory(get_access_size(suffix), base + delta + get_access_size(suffix) * offset, x)
    source: Tile Vertex ISA, st32 and st64
    evidence: manual
    examples:
      - {asm: "st32 $a0, $m0, 1", given: {"[$m0]": 0x0000000011111111, $a0: 7}, expect: {"[$m0]": 0x0000000711111111}}

  - syntax: st32
    summary: From an $m register the offset must be a constant.
    operands: {x: b32 m, base: u32 m, delta: u32 m optional, offset: u32 z12}
    body: |
      store_tile_memory(4, base + delta + 4 * offset, x)
    source: Tile Vertex ISA, st32
    evidence: manual
    examples:
      - {asm: "st32 $m1, $m0, 0", given: {$m1: 7}, expect: {"[$m0]": 0x00000007}}

  - syntax: st<suffix>step
    summary: Stores at base + delta, and then adds size * step to delta.
    choices: {suffix: ["32", "64"]}
    let: {type: 'f"b{suffix}"'}
    operands: {x: type a, base: u32 m, delta: inout u32 m step, stride: s32 m s8}
    body: |
      store_tile_memory(get_access_size(suffix), base + delta, x)
      delta = delta + get_access_size(suffix) * stride
    source: Tile Vertex ISA, st32step and st64step
    evidence: manual
    examples:
      - {asm: "st32step $a0, $m0, $m1+=, -1", given: {$a0: 7, $m1: 0}, expect: {"[$m0]": 0x00000007, $m1: 0xfffffffc}}

  - syntax: st32step
    summary: From an $m register the step must be a constant.
    operands: {x: b32 m, base: u32 m, delta: inout u32 m step, stride: s32 s8}
    body: |
      store_tile_memory(4, base + delta, x)
      delta = delta + 4 * stride
    source: Tile Vertex ISA, st32step
    evidence: manual
    examples:
      - {asm: "st32step $m2, $m0, $m1+=, 2", given: {$m2: 7, $m1: 0}, expect: {"[$m0]": 0x00000007, $m1: 8}}

  - syntax: tapack
    summary: >-
      Packs three 21-bit addresses into a pair: x and y at the bottom of the two registers, and z in the bits
      above them.
    operands: {d: out b64 m, x: u32 m, y: u32 m, z: u32 m}
    body: |
      d = pack_addresses(x, y, z)
    source: Tile Vertex ISA, tapack; poplibs, binaryOps1D.S
    evidence: vendor
    examples:
      - asm: tapack $m0:1, $m2, $m3, $m4
        given: {$m2: 0x4c008, $m3: 0x50010, $m4: 0x80818}
        expect: {$m0: 0x0304c008, $m1: 0x20250010}

  - syntax: ldst64pace
    summary: >-
      Loads from address x of a packed pair while it stores to address z, then steps both. `strides` holds three
      signed 10-bit counts of 8 bytes. Bits 1:0 of `select` select the load's step and bits 3:2 the store's: 0 is 8
      bytes, and 1 to 3 are the strides, lowest first. The two accesses must be in different memory elements.
    operands: {d: out b64 a, x: b64 a, addresses: inout b64 m step, strides: b32 m, select: u32 z4}
    body: |
      source, target = addresses[20:0], addresses[31:21] | addresses[62:53] << 11
      d = load_tile_memory("64", source)
      store_tile_memory(8, target, x)
      has_conflict = get_memory_element(source) == get_memory_element(target)
      fault(has_conflict, "bank conflict: the load at {} and the store at {} access the same memory element", source, target)
      source, target = source + get_stride_bytes(strides, select[1:0]), target + get_stride_bytes(strides, select[3:2])
      addresses = pack_addresses(source, addresses[52:32], target)
    source: Tile Vertex ISA, ldst64pace; poplibs, inlineAssemblerCast.hpp and ConvPartialsStridesPacking.cpp
    evidence: vendor
    examples:
      - asm: |
          tapack $m0:1, $m2, $mzero, $m3
          ldst64pace $a0:1, $a2:3, $m0:1+=, $mzero, 0
        given: {"[$m2]": 0x8877665544332211, "$a2:3": 7}
        expect: {"$a0:1": 0x8877665544332211, "[$m3]": 0x0000000000000007}
