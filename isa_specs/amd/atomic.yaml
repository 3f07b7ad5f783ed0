# yaml-language-server: $schema=../schema.json
version: 2
dialect: amd

sets:
  atomic_operations: [swap, cmpswap, add, sub, min, max, smin, smax, umin, umax, min_num, max_num, and, or, xor, inc, dec, pk_add]
  atomic_suffixes: ["", _x2, _b32, _u32, _i32, _f32, _b64, _u64, _i64, _f64, _f16, _bf16]
  atomic_results: [nothing, previous]

functions: |
  def is_atomic_type(op, type):
    if op == "pk_add" or type in ("f16x2", "bf16x2"):
      return op == "pk_add" and type in ("f16x2", "bf16x2")
    if op in ("min", "max"):
      return type not in ("b32", "b64")
    if op in ("min_num", "max_num"):
      return type in ("f32", "f64")
    if op in ("add", "sub", "rsub", "inc", "dec"):
      return type in ("u32", "u64") or (op == "add" and type == "f32")
    return op not in ("smin", "smax", "umin", "umax") and type in ("b32", "b64")

  # gfx9's integer atomics have no type in their suffix.
  def get_atomic_type(op, suffix):
    if suffix in ("", "_x2"):
      return f"{'i' if op in ('smin', 'smax') else 'u'}{64 if suffix else 32}"
    return {"_b32": "b32", "_u32": "u32", "_i32": "i32", "_f32": "f32", "_b64": "b64", "_u64": "u64", "_i64": "i64",
            "_f64": "f64", "_f16": "f16x2", "_bf16": "bf16x2"}[suffix]

  def is_atomic_mnemonic(op, suffix):
    if suffix in ("", "_x2"):
      return op not in ("min", "max", "min_num", "max_num", "pk_add")
    return is_atomic_type(op, get_atomic_type(op, suffix))

  def has_memory_atomic(space, op, suffix):
    if op == "pk_add":
      if family == "cdna2":
        return suffix == "_f16" and space != "flat"
      return gen != 11 and (family != "cdna3" or space != "buffer" or suffix == "_f16")
    if suffix not in ("_f32", "_f64"):
      return (suffix in ("", "_x2")) == (gen == 9)
    if op == "add":
      return space != "flat" or family != "cdna2"
    if (op in ("min_num", "max_num")) != (gen == 12):
      return False
    return gen > 9 if suffix == "_f32" else gen == 9 or family == "cdna5"

  def get_atomic_width(type):
    return element(type).width * count(type)

  def get_atomic_data_type(op, type):
    return f"b{get_atomic_width(type) * (2 if op == 'cmpswap' else 1)}"

  def select_atomic_float(op, x, y):
    T = format_of(x)
    if gen < 12 and (is_signaling_nan(x) or is_signaling_nan(y)):
      refuse("an atomic minimum or maximum of a signaling NaN depends on the order of the threads")
    if not preserves_denormals(T, "in") and is_denormal_or_zero(x) and is_denormal_or_zero(y) and bits(x) != bits(y):
      refuse("an atomic minimum or maximum of flushed denormals depends on the order of the threads")
    if isnan(x) or isnan(y):
      return y if not isnan(y) else x if not isnan(x) else create_unspecified_nan(T, [y])
    is_greater = y > x or (y >= x and signbit(x) > signbit(y))
    return y if is_greater == (op == "max") else x

  # Whether an addition flushes denormals depends on the target, the memory and MODE, and the manuals are incomplete.
  def add_atomic_floats(x, y):
    flush_mask = open(2, "whether an atomic addition flushes denormals")
    if flush_mask[0] == 1:
      x, y = flush_denormal(x), flush_denormal(y)
    T = format_of(x)
    total = T(x + y, nan=create_unspecified_nan(T, [x, y]))
    return flush_denormal(total) if flush_mask[1] == 1 else total

  def combine_atomic_values(op, previous, value, second_value):
    if format_of(previous).is_float:
      return bits(add_atomic_floats(previous, value) if op in ("add", "pk_add") else select_atomic_float(op, previous, value))
    if op in ("add", "sub", "rsub"):
      return previous + value if op == "add" else previous - value if op == "sub" else value - previous
    if op in ("min", "max"):
      return min(previous, value) if op == "min" else max(previous, value)
    if op in ("and", "or", "xor"):
      return previous & value if op == "and" else previous | value if op == "or" else previous ^ value
    if op == "inc":
      return 0 if previous >= value else previous + 1
    if op == "dec":
      return value + 0 if previous == 0 or previous > value else previous - 1
    if op == "mskor":
      return previous & ~value | second_value
    return value + 0 if op == "swap" or previous == second_value else previous + 0

  # Return the previous value. `second_value` is the comparand of cmpswap. Updates commute if they have the same label.
  def update_atomically(name, type, address, value, second_value, block_scope):
    T = element(type)
    op = "min" if name in ("smin", "umin", "min_num") else "max" if name in ("smax", "umax", "max_num") else name
    label = f"{op} {type}" if op in ("min", "max") or T.is_float else f"{'add' if op == 'sub' else op} {T.width}"
    commutes = op in ("min", "max", "and", "or", "xor") or (op in ("add", "sub") and not T.is_float)
    if op in ("inc", "dec") and is_constant(value):
      label, commutes = f"{op} {value}", True
    size = get_atomic_width(type) // 8
    previous = load(address, size, atomic=label, commutes=commutes, block_scope=block_scope)
    olds, values = split(previous, T, count(type)), split(value, T, count(type))
    results = [combine_atomic_values(op, olds[k], values[k], second_value)[T.width - 1 : 0] for k in range(count(type))]
    store(address, size, join(results, T.width), atomic=label, commutes=commutes, block_scope=block_scope)
    return previous

  # The data of cmpswap is the new value, and then the comparand. Before gfx12, an atomic has at least the device's scope.
  def update_memory(op, type, address, data):
    width = get_atomic_width(type)
    fault(address >> 32 == state("private base") >> 32, "an atomic cannot access scratch memory at {}", address)
    block_scope = gen == 12 and cache["scope"] in ("SCOPE_CU", "SCOPE_SE")
    return update_atomically(op, type, address, data[width - 1 : 0], data >> width, block_scope)

instructions:
  - syntax: <space>_atomic_<op><suffix>
    summary: >-
      Combines a value in memory with `a` in one indivisible update. With `glc`, `sc0` or `th:TH_ATOMIC_RETURN`, it also
      returns the previous value. inc counts up from 0 to `a`, dec counts down from `a` to 0, and both then start again.
      pk_add adds two pairs of 16-bit floats.
    choices: {space: addressing, op: atomic_operations, suffix: atomic_suffixes}
    variants: {mode: [vgpr, both], result: atomic_results}
    let:
      type: get_atomic_type(op, suffix)
      result_type: f"b{get_atomic_width(type)}" if result == "previous" else None
      data_type: get_atomic_data_type(op, type)
      address_type: get_vgpr_address_type(space, mode)
      base_type: get_sgpr_address_type(space, mode)
      base_off: get_off_qualifier(mode, "sgpr")
    encoding: memory
    operands: {d: out result_type, address: address_type vector, a: data_type vector, base: base_type scalar register data base_off}
    options:
      offset: get_offset_range(space)
      scale_offset: get_scale_offset_option(space, mode)
      cache: get_cache_options("ATOMIC", result == "previous")
    only: is_atomic_mnemonic(op, suffix) and has_address_mode(space, mode)
    targets: has_memory_atomic(space, op, suffix)
    body: |
      d = 0
      if is_active():
        d = update_memory(op, type, compute_flat_address(space, address, base if base_type else 0, get_atomic_width(type) // 8), a)
    source: CDNA4 ISA 9.2, 12.15; RDNA3 ISA 13; CDNA5 ISA, GLOBAL_ATOMIC_MAX_NUM_F32
    evidence: manual
    examples:
      - asm: "global_atomic_smax v3, v[0:1], v2, off sc0\nglobal_atomic_sub v[0:1], v2, off"
        given: {"[v[0:1]]": 0xfffffffb, v2: 3}
        expect: {v3: 0xfffffffb, "[v[0:1]]": 0x00000000}
      - asm: flat_atomic_cmpswap_b32 v4, v[0:1], v[2:3] th:TH_ATOMIC_RETURN
        given: {"[v[0:1]]": 0x00000007, v2: 3, v3: 7}
        expect: {v4: 7, "[v[0:1]]": 0x00000003}
      - asm: global_atomic_max_num_f32 v[0:1], v2, off
        given: {"[v[0:1]]": 0x80000000, v2: 0}
        expect: {"[v[0:1]]": 0x00000000}
      - asm: global_atomic_pk_add_bf16 v[0:1], v2, off
        given: {"[v[0:1]]": 0x43803f80, v2: 0x40404000}
        expect: {"[v[0:1]]": 0x43824040}

  - syntax: buffer_atomic_<op><suffix>
    summary: >-
      The same update through a buffer descriptor. The previous value replaces the low part of `a`. An access that is out
      of range changes no memory, and its result is unspecified.
    choices: {op: atomic_operations, suffix: atomic_suffixes}
    variants: {mode: [neither, offset], result: atomic_results}
    let:
      type: get_atomic_type(op, suffix)
      direction: '"inout" if result == "previous" else get_atomic_data_type(op, type)'
      data_type: get_atomic_data_type(op, type) if result == "previous" else None
      address_off: '"off" if mode == "neither" else None'
      offset_qualifier: '"register" if gen == 12 else "inline"'
    encoding: memory
    operands:
      a: direction data_type vector
      address: b32 vector address_off
      resource: b128 scalar data
      scalar_offset: u32 scalar offset_qualifier
    options:
      offen: get_buffer_flag(mode, "offset")
      offset: get_buffer_offset_range()
      cache: get_cache_options("ATOMIC", result == "previous")
    only: is_atomic_mnemonic(op, suffix)
    targets: has_memory_atomic("buffer", op, suffix)
    body: |
      width = get_atomic_width(type)
      previous = open(width, "the result of an atomic that is out of range") if result == "previous" else 0
      if is_active():
        is_in_range, target = locate_buffer_bytes(resource, address, scalar_offset, 0, width // 8)
        if is_in_range:
          previous = update_memory(op, type, target, a)
      a = insert_element(bits(a), 0, width, previous)
    source: CDNA4 ISA 9.1.5, 12.13
    evidence: manual
    examples:
      - asm: "buffer_atomic_add v31, off, s[0:3], 0\nbuffer_load_dword v1, off, s[0:3], 0"
        thread_count: 4
        given: {"[s[0:1]]": 0x00000001, s2: 4, s3: 0x20000}
        expect: {v1: 7}

  - syntax: ds_<op><rtn>_<type>
    summary: >-
      Combines a value in LDS with `a` in one indivisible update, and with _rtn returns the previous value. mskor clears
      the bits of `a` and sets those of `b`. cmpst stores `b` if the value equals `a`; cmpstore stores `a` if it equals `b`.
    choices:
      op: [add, sub, rsub, inc, dec, min, max, min_num, max_num, and, or, xor, mskor, wrxchg, storexchg, cmpst, cmpstore]
      rtn: ["", _rtn]
      type: [b32, u32, i32, f32, b64, u64, i64, f64]
    let:
      data_type: f"b{element(type).width}"
      result_type: data_type if rtn else None
      second_type: data_type if op in ("mskor", "cmpst", "cmpstore") else None
      needs_launch: True
    encoding: ds
    operands: {d: out result_type, address: u32 vector, a: data_type vector, b: second_type vector}
    options: {offset: 0}
    only: is_atomic_type(op, type) and (rtn == "_rtn" or op not in ("wrxchg", "storexchg"))
    targets: >-
      gen == 9 if op in ("wrxchg", "cmpst") else gen > 9 if op in ("storexchg", "cmpstore") else
      gen == 12 or op not in ("min_num", "max_num")
    body: |
      name = "swap" if op in ("wrxchg", "storexchg") else "cmpswap" if op in ("cmpst", "cmpstore") else op
      value, second_value = (b, a) if op == "cmpst" else (a, b if second_type else 0)
      d = 0
      if is_active():
        d = update_atomically(name, type, get_lds_address(address + offset), bits(value), second_value, False)
    source: CDNA4 ISA 9.2, 12.12; RDNA3 ISA, DS_CMPSTORE_B32; CDNA5 ISA, DS_MAX_NUM_F32
    evidence: manual
    examples:
      - asm: "ds_write_b32 v0, v0\nds_add_u32 v0, v31\nds_read_b32 v1, v0"
        thread_count: 5
        given: {v0: 4}
        expect: {v1: 14}
      - asm: "ds_write_b32 v0, v0\nds_cmpst_rtn_b32 v2, v0, v0, v1\nds_inc_rtn_u32 v3, v0, v1\nds_read_b32 v4, v0"
        thread_count: 1
        given: {v0: 4, v1: 9}
        expect: {v2: 4, v3: 9, v4: 0}
