# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

sets:
  atomic_opcode: [atom, red]
  atomic_ordering: [relaxed, acquire, release, acq_rel]
  atomic_space: [global, shared, "shared::cta", "shared::cluster"]

functions: |
  def get_atomic_min_sm():
    if scope == "cluster" or atomic_space == "shared::cluster":
      return 90
    return 70 if atomic_ordering else 60 if scope else 50

  def to_atomic_address(space, address):
    if not space:
      fault(address >= state("local window"), "{} is neither a global nor a shared address", address)
    return to_generic_address(space, address)

  def load_atomically(address, size, label, commutes=False):
    return load(address, size, atomic=label, commutes=commutes, block_scope=scope in ("cta", "cluster"))

  def store_atomically(address, size, value, label, commutes=False):
    store(address, size, value, atomic=label, commutes=commutes, block_scope=scope in ("cta", "cluster"))

  def update_integer(op, address, b):
    # Return the previous value. Unordered updates commute if they have the same label.
    label, commutes = f"{op} {type}" if op in ("min", "max") else f"{op} {B.width}", True
    if op in ("inc", "dec"):
      commutes = is_constant(b)
      label = f"{op} {b}" if commutes else op
    previous = frombits(B, load_atomically(address, B.width // 8, label, commutes))
    if op == "inc":
      result = 0 if previous >= b else previous + 1
    elif op == "dec":
      result = b if previous == 0 or previous > b else previous - 1
    else:
      result = combine_words(op, previous, b)
    store_atomically(address, B.width // 8, bits(B(result, wrap=True)), label, commutes)
    return previous

  def update_floats(op, address, operands):
    # Return the previous values. Rounding makes a sum depend on the order of its terms.
    T = element(type)
    size, label, commutes = len(operands) * T.width // 8, f"{op} {T.name}", op != "add"
    previous = split(load_atomically(address, size, label, commutes), T, len(operands))
    results = [combine_atomic_floats(op, previous[k], operands[k], False) for k in range(len(operands))]
    if T == f32 and not noftz and (space == "global" or (space != "shared" and address < state("shared window"))):
      results = [combine_atomic_floats(op, previous[k], operands[k], True) for k in range(len(operands))]
    store_atomically(address, size, join(results, T.width), label, commutes)
    return previous

  def combine_atomic_floats(op, x, y, ftz):
    if op != "add":
      return select_min_max(op, x, y, False)
    result = round_result(format_of(x), flush_subnormal(x, ftz) + flush_subnormal(y, ftz), "rn", ftz)
    return create_unspecified_nan(format_of(x)) if isnan(result) else result

instructions:
  - syntax: <atomic_opcode>{.<atomic_ordering>}{.<scope>}{.<atomic_space>}.<op>.<type>
    summary: >-
      Combines the integer at a with b in one indivisible update. `atom` also returns the previous value. .inc counts
      up from 0 to b and .dec counts down from b to 0, and both then start again.
    choices: {op: [add, min, max, inc, dec], type: [u32, s32, u64, s64]}
    let:
      space: get_state_space(atomic_space)
      hint: '"hintable" if space != "shared" else None'
      result_type: type if atomic_opcode == "atom" else None
    operands: {d: out result_type sink, a: u64 address space hint, b: type plain}
    illegal:
      red cannot acquire: atomic_opcode == "red" and atomic_ordering in ("acquire", "acq_rel")
      .inc and .dec require .u32: op in ("inc", "dec") and type != "u32"
      a 64-bit sum requires .u64: op == "add" and type == "s64"
    targets: sm >= get_atomic_min_sm()
    min_version: {5.1: atomic_ordering, 7.8: atomic_space == "shared::cta"}
    body: |
      d = update_integer(op, to_atomic_address(space, a), b)
    source: PTX ISA 9.4, sections 9.7.15.5-6
    evidence: measured
    chip: H100
    examples:
      - asm: ".global .s32 t = -5; atom.global.max.s32 x, [t], 3; red.add.s32 [t], -4; ld.global.s32 d, [t];"
        expect: {x: 0xfffffffb, d: 0xffffffff}
      - asm: ".global .u32 t = 9; atom.inc.u32 x, [t], 9; atom.dec.u32 y, [t], 6; ld.global.u32 d, [t];"
        expect: {x: 9, y: 0, d: 6}
      - asm: ".global .u32 t = 1; mov.b32 a, %tid.x; red.global.add.u32 [t], a; bar.sync 0; ld.global.u32 d, [t];"
        thread_count: 5
        expect: {d: 11}

  - syntax: <atomic_opcode>{.<atomic_ordering>}{.<scope>}{.<atomic_space>}.<op>.<type>
    summary: Combines the bits at a with b in one indivisible update. `atom` also returns the previous value.
    choices: {op: [and, or, xor], type: [b32, b64]}
    let:
      space: get_state_space(atomic_space)
      hint: '"hintable" if space != "shared" else None'
      result_type: type if atomic_opcode == "atom" else None
    operands: {d: out result_type sink, a: u64 address space hint, b: type plain}
    illegal:
      red cannot acquire: atomic_opcode == "red" and atomic_ordering in ("acquire", "acq_rel")
    targets: sm >= get_atomic_min_sm()
    min_version: {5.1: atomic_ordering, 7.8: atomic_space == "shared::cta"}
    body: |
      d = update_integer(op, to_atomic_address(space, a), b)
    source: PTX ISA 9.4, sections 9.7.15.5-6
    evidence: measured
    chip: H100
    examples:
      - {asm: ".global .b32 t = 12; atom.global.xor.b32 x, [t], 10; ld.global.b32 d, [t];", expect: {x: 12, d: 6}}

  - syntax: atom{.<atomic_ordering>}{.<scope>}{.<atomic_space>}.<op>.<type>
    summary: Returns the value at a. .exch replaces it with b, and .cas replaces it with c if it equals b.
    choices: {op: [exch, cas], type: [b16, b32, b64, b128]}
    let:
      space: get_state_space(atomic_space)
      hint: '"hintable" if space != "shared" and op == "exch" else None'
      replacement_type: type if op == "cas" else None
    operands: {d: out type sink, a: u64 address space hint, b: type plain, c: replacement_type plain}
    illegal:
      .exch requires at least 32 bits: op == "exch" and type == "b16"
    targets: sm >= max(get_atomic_min_sm(), 90 if type == "b128" else 70 if type == "b16" else 50)
    min_version:
      5.1: atomic_ordering
      6.3: type == "b16"
      7.8: atomic_space == "shared::cta"
      8.3: type == "b128"
      8.4: type == "b128" and scope == "sys"
    body: |
      address = to_atomic_address(space, a)
      d = load_atomically(address, D.width // 8, op)
      store_atomically(address, D.width // 8, b if op == "exch" else bits(c) if d == b else d, op)
    source: PTX ISA 9.4, section 9.7.15.5
    evidence: measured
    chip: H100
    weaker: {manual: type != "b32"}
    examples:
      - asm: >-
          .global .b32 t = 1; atom.global.cas.b32 x, [t], 2, 3; atom.global.cas.b32 y, [t], 1, 4;
          atom.global.exch.b32 z, [t], 5; ld.global.b32 d, [t];
        expect: {x: 1, y: 1, z: 4, d: 5}

  - syntax: <atomic_opcode>{.<atomic_ordering>}{.<scope>}{.<atomic_space>}.add{.noftz}.<type>
    summary: >-
      Adds b to the float at a in one indivisible update, and rounds to nearest. In global memory, f32 subnormals are
      flushed to zero, unless .noftz is present. `atom` also returns the previous value.
    choices: {type: floats}
    let:
      space: get_state_space(atomic_space)
      hint: '"hintable" if space != "shared" else None'
      result_type: type if atomic_opcode == "atom" else None
      B: element(type)
    operands: {d: out result_type sink, a: u64 address space hint, b: type plain}
    illegal:
      red cannot acquire: atomic_opcode == "red" and atomic_ordering in ("acquire", "acq_rel")
      the 16-bit formats require .noftz: B.width == 16 and not noftz
      f64 does not support .noftz: B == f64 and noftz
    targets: sm >= max(get_atomic_min_sm(), 90 if B == bf16 or (B == f32 and noftz) else 70 if type == "f16" else 50 if B == f32 else 60)
    min_version:
      5.1: atomic_ordering
      6.2: type == "f16x2"
      6.3: type == "f16"
      7.8: atomic_space == "shared::cta"
      9.4: type == "f32" and noftz
    body: |
      d = update_floats("add", to_atomic_address(space, a), b if count(type) > 1 else [b])
      d = d if count(type) > 1 else d[0]
    source: PTX ISA 9.4, sections 9.7.15.5-6
    evidence: measured
    chip: H100
    weaker: {manual: type == "f32" and noftz}
    examples:
      - asm: >-
          .global .b32 t = 1; red.global.add.f32 [t], 0f00000001; ld.global.b32 x, [t];
          .shared .b32 s; st.shared.b32 [s], 1; red.shared.add.f32 [s], 0f00000001; ld.shared.b32 y, [s];
        expect: {x: 0, y: 2}

  - syntax: <atomic_opcode>{.<atomic_ordering>}{.<scope>}{.<space_name>}.<op>{.noftz}.<vector_size>.<type>
    summary: Updates each float of a vector in global memory. `atom` also returns the previous values.
    choices: {vector_size: vector, space_name: [global], op: [add, min, max], type: [f16, bf16, f16x2, bf16x2, f32]}
    let:
      space: '"global"'
      length: get_vector_length(vector_size)
      data_type: f"{'b32' if count(type) > 1 else type}x{length}"
      result_type: data_type if atomic_opcode == "atom" else None
    operands: {d: out result_type vector sink, a: u64 address space_name hintable, b: data_type vector plain}
    illegal:
      red cannot acquire: atomic_opcode == "red" and atomic_ordering in ("acquire", "acq_rel")
      the vector width must be at most 128 bits: length * count(type) * element(type).width > 128
      f32 supports only .add: type == "f32" and op != "add"
      the 16-bit formats require .noftz: type != "f32" and not noftz
    targets: sm >= 90
    min_version: {8.1: True, 9.4: type == "f32" and noftz}
    body: |
      operands = split(join(b, B.width), element(type), length * count(type))
      previous = update_floats(op, to_generic_address("global", a), operands)
      d = split(join(previous, element(type).width), B, length)
    source: PTX ISA 9.4, sections 9.7.15.5-6
    evidence: manual
    examples:
      - asm: >-
          .global .align 4 .b16 t[2] = {0x3c00, 0x4400}; mov.b16 h, 0x4000;
          red.global.max.noftz.v2.f16 [t], {h, h}; ld.global.b32 d, [t];
        expect: {d: 0x44004000}

  - syntax: ld.<atomic_ordering>.<scope>{.<atomic_space>}{.<vector>}.<type>
    summary: >-
      An atomic load. It does not race with other atomic accesses. .acquire orders nothing here, so communication
      that relies on it is reported.
    choices: {atomic_ordering: [relaxed, acquire], type: stored}
    let:
      length: get_vector_length(vector)
      space: get_state_space(atomic_space)
      data_type: f"{type}x{length}" if vector else type
      brace_qualifier: '"vector" if vector else None'
      prefetch: '"prefetchable" if space in (None, "global") else None'
      hint: '"hintable" if space != "shared" else None'
      eviction: '"evictable" if space in (None, "global") else None'
    operands: {d: out data_type wider brace_qualifier, a: u64 address space prefetch eviction hint}
    illegal:
      the vector width must be at most 128 bits, or 256 in global memory: is_invalid_vector_size(type, length, space)
    targets: sm >= 70 and sm >= max(get_atomic_min_sm(), 100 if length * element(type).width == 256 else 70)
    min_version:
      5.1: True
      7.8: atomic_space == "shared::cta"
      8.3: type == "b128"
      8.4: type == "b128" and scope == "sys"
      8.8: length * element(type).width == 256
    body: |
      d = split(load_atomically(to_atomic_address(space, a), length * D.width // 8, "load"), D, length)
      d = d if vector else d[0]
    source: PTX ISA 9.4, section 9.7.10.8
    evidence: manual
    examples:
      - {asm: ".global .b32 t = 5; ld.acquire.gpu.global.b32 d, [t];", expect: {d: 5}}

  - syntax: st.<atomic_ordering>.<scope>{.<atomic_space>}{.<vector>}.<type>
    summary: >-
      An atomic store. It does not race with other atomic accesses. .release orders nothing here, so communication
      that relies on it is reported.
    choices: {atomic_ordering: [relaxed, release], type: stored}
    let:
      length: get_vector_length(vector)
      space: get_state_space(atomic_space)
      data_type: f"{type}x{length}" if vector else type
      brace_qualifier: '"vector" if vector else None'
      hint: '"hintable" if space != "shared" else None'
      eviction: '"evictable" if space in (None, "global") else None'
    operands: {a: u64 address space eviction hint, b: data_type wider plain brace_qualifier}
    illegal:
      the vector width must be at most 128 bits, or 256 in global memory: is_invalid_vector_size(type, length, space)
    targets: sm >= 70 and sm >= max(get_atomic_min_sm(), 100 if length * element(type).width == 256 else 70)
    min_version:
      5.1: True
      7.8: atomic_space == "shared::cta"
      8.3: type == "b128"
      8.4: type == "b128" and scope == "sys"
      8.8: length * element(type).width == 256
    body: |
      store_atomically(to_atomic_address(space, a), length * B.width // 8, join(b if vector else [b], B.width), "store")
    source: PTX ISA 9.4, section 9.7.10.11
    evidence: manual
    examples:
      - {asm: ".global .b32 t; st.release.gpu.global.b32 [t], 5; ld.global.b32 d, [t];", expect: {d: 5}}
