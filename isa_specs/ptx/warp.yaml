# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

functions: |
  def is_lane_in_mask(index, mask):
    # The first comparison lets the usual constant mask fold.
    return mask == 0xffffffff or mask[index]

  def find_lowest_lane(mask):
    return bit_length(mask & -mask) - 1

  def find_equal_lanes(value):
    return join([1 if from_lane(value, index) == value else 0 for index in range(32)], 1)

  def find_absent_lanes():
    # Return the mask of the lanes that have not exited and do not execute this instruction.
    return ballot(not own_bit(active_lanes()) and not own_bit(exited_lanes()))

  def check_member_mask(mask):
    # Fault unless the lanes in `mask` have exited or execute this instruction with the same mask.
    lane_fault(not is_lane_in_mask(lane(), mask), "bad mask: its own lane is not in the member mask {}", lane(), mask)
    absent = mask & find_absent_lanes()
    lane_fault(absent != 0, "bad mask: {thread} is in the member mask {}, but does not execute the instruction",
               find_lowest_lane(absent), mask)
    differing = mask & active_lanes() & ~find_equal_lanes(mask)
    other = find_lowest_lane(differing)
    lane_fault(differing != 0, "bad mask: {thread} is in the member mask {}, but uses the mask {}",
               other, mask, from_lane(mask, other))

  def combine_words(op, x, y):
    if op in ("min", "max"):
      return format_of(x)(min(x, y) if op == "min" else max(x, y))
    return format_of(x)(x + y if op == "add" else x & y if op == "and" else x | y if op == "or" else x ^ y, wrap=True)

  def reduce_over_lanes(combine, value, identity, mask):
    # Combine `value` over the executing lanes in `mask`. `combine` must be commutative and associative.
    value = value if own_bit(active_lanes()) else identity
    if mask == 0xffffffff:
      for distance in (1, 2, 4, 8, 16):
        value = combine(value, from_lane(value, lane() ^ distance))
      return from_lane(value, 0)
    # Disjoint groups of lanes can execute the instruction together, each with its own mask.
    terms = [from_lane(value, index) if mask[index] else identity for index in range(32)]
    for length in (16, 8, 4, 2, 1):
      terms = [combine(terms[2 * index], terms[2 * index + 1]) for index in range(length)]
    return terms[0]

  def combine_integer_lanes(x, y):
    return combine_words(op, x, y)

  def combine_float_lanes(x, y):
    return select_min_max(op, x, y, NaN)

instructions:
  - syntax: shfl.sync.<mode>.b32
    summary: >-
      Reads a from another lane, which b selects. Bits 12 to 8 of c divide the warp into segments, and bits 4 to 0
      limit the source lane. Beyond that limit, the lane reads its own a and the predicate is false.
    choices: {mode: [up, down, bfly, idx]}
    let: {needs_launch: True}
    operands: {d: out b33 pair, a: b32 plain, b: b32 plain, c: b32 plain, mask: u32 plain}
    min_version: {5.1: True}
    body: |
      check_member_mask(mask)
      segment_mask = c[12:8]
      segment_start = lane() & segment_mask
      limit = segment_start | c[4:0] & ~segment_mask
      if mode == "idx":
        source = segment_start | b[4:0] & ~segment_mask
      else:
        source = lane() - b[4:0] if mode == "up" else lane() + b[4:0] if mode == "down" else lane() ^ b[4:0]
      is_in_range = source >= limit if mode == "up" else source <= limit
      source = source[4:0] if is_in_range else lane()
      value = bits(from_lane(a, source))
      if not (is_lane_in_mask(source, mask) and from_lane(own_bit(active_lanes()), source)):
        value = open(32, "a shuffle from a lane that does not participate")
      d = join([value, 1 if is_in_range else 0], 32)
    source: PTX ISA 9.4, section 9.7.10.6
    evidence: measured
    chip: H100
    examples:
      - {asm: "mov.b32 a, %laneid; shfl.sync.bfly.b32 d, a, 1, 31, -1;", thread_count: 4, expect: {d: [1, 0, 3, 2]}}
      - asm: "mov.b32 a, %laneid; shfl.sync.down.b32 d|p, a, 1, 0x1c1f, 0xff;"
        thread_count: 8
        expect: {d: [1, 2, 3, 3, 5, 6, 7, 7], p: [1, 1, 1, 0, 1, 1, 1, 0]}
      - asm: "mov.b32 a, %laneid; shfl.sync.up.b32 d|p, a, 2, 0x1c00, 0xff;"
        thread_count: 8
        expect: {d: [0, 1, 0, 1, 4, 5, 4, 5], p: [0, 0, 1, 1, 0, 0, 1, 1]}
      - asm: "mov.b32 a, %laneid; shfl.sync.idx.b32 d, a, 6, 0x1c1f, 0xff;"
        thread_count: 8
        expect: {d: [2, 2, 2, 2, 6, 6, 6, 6]}

  - syntax: vote.sync.<mode>.pred
    summary: Whether a is true in all lanes of the mask, in any of them, or in all or none (.uni).
    choices: {mode: [all, any, uni]}
    let: {needs_launch: True}
    operands: {d: out pred, a: pred, mask: u32 plain}
    min_version: {5.1: True}
    body: |
      check_member_mask(mask)
      is_executing = own_bit(active_lanes())
      has_true = mask & ballot(is_executing and a == 1) != 0
      has_false = mask & ballot(is_executing and a == 0) != 0
      d = has_true if mode == "any" else not has_false if mode == "all" else not (has_true and has_false)
    source: PTX ISA 9.4, section 9.7.15.10
    evidence: measured
    chip: H100
    examples:
      - asm: >-
          mov.b32 a, %laneid; setp.eq.u32 p, a, 2;
          vote.sync.any.pred x, p, -1; vote.sync.all.pred y, p, -1; vote.sync.uni.pred z, p, -1;
        thread_count: 4
        expect: {x: 1, y: 0, z: 0}

  - syntax: vote.sync.ballot.b32
    summary: The lanes of the mask in which a is true.
    let: {needs_launch: True}
    operands: {d: out b32, a: pred, mask: u32 plain}
    min_version: {5.1: True}
    body: |
      check_member_mask(mask)
      d = mask & ballot(own_bit(active_lanes()) and a == 1)
    source: PTX ISA 9.4, section 9.7.15.10
    evidence: measured
    chip: H100
    examples:
      - asm: "mov.b32 a, %laneid; setp.eq.u32 p, a, 2; vote.sync.ballot.b32 d, !p, -1;"
        thread_count: 5
        expect: {d: 0x1b}

  - syntax: redux.sync.<op>.<type>
    summary: Combines a over the lanes of the mask. A sum wraps around.
    choices: {op: [add, min, max, and, or, xor], type: [u32, s32, b32]}
    let: {needs_launch: True}
    operands: {d: out type, a: type plain, mask: u32 plain}
    illegal:
      .and, .or and .xor require .b32, and the other operations .u32 or .s32: (op in ("and", "or", "xor")) != (type == "b32")
    targets: sm >= 80
    body: |
      check_member_mask(mask)
      identity = D(D.max if op in ("min", "and") else D.min if op == "max" else 0)
      d = reduce_over_lanes(combine_integer_lanes, a, identity, mask)
    source: PTX ISA 9.4, section 9.7.15.13
    evidence: measured
    chip: H100
    examples:
      - asm: "mov.b32 a, %laneid; sub.s32 a, a, 2; redux.sync.min.s32 x, a, -1; redux.sync.add.s32 y, a, 0x3f;"
        thread_count: 6
        expect: {x: 0xfffffffe, y: 3}

  - syntax: redux.sync.<op>{.abs}{.NaN}.f32
    summary: The minimum or maximum of a over the lanes of the mask. NaNs are ignored, unless .NaN is present.
    choices: {op: [min, max]}
    let: {needs_launch: True}
    operands: {d: out f32, a: f32 plain, mask: u32 plain}
    targets: specific and sm in (100, 103, 107)
    body: |
      check_member_mask(mask)
      identity = f32(inf if op == "min" else -inf) if NaN else get_canonical_nan(f32)
      d = reduce_over_lanes(combine_float_lanes, replace_sign(a, 0) if abs else a, identity, mask)
    source: PTX ISA 9.4, section 9.7.15.13
    evidence: manual
    examples:
      - asm: "mov.b32 a, %laneid; cvt.rn.f32.u32 x, a; neg.f32 x, x; redux.sync.max.abs.f32 d, x, -1;"
        thread_count: 4
        expect: {d: 0x40400000}

  - syntax: match.<mode>.sync.<type>
    summary: >-
      The lanes of the mask in which a is the same as in this lane. With .all, the result is 0 and the predicate is
      false unless a is the same in all of them.
    choices: {mode: [any, all], type: [b32, b64]}
    let:
      needs_launch: True
      result_type: '"b33" if mode == "all" else "b32"'
      pair_qualifier: '"pair" if mode == "all" else None'
    operands: {d: out result_type pair_qualifier, a: type plain, mask: u32 plain}
    targets: sm >= 70
    min_version: {5.1: True}
    body: |
      check_member_mask(mask)
      members = mask & active_lanes()
      d = members & find_equal_lanes(a)
      if mode == "all":
        d = members | 1 << 32 if d == members else 0
    source: PTX ISA 9.4, section 9.7.15.11
    evidence: measured
    chip: H100
    examples:
      - asm: "mov.b32 a, %laneid; and.b32 a, a, 1; match.any.sync.b32 x, a, -1; match.all.sync.b32 y|p, a, -1;"
        thread_count: 4
        expect: {x: [5, 10, 5, 10], y: 0, p: 0}
      - {asm: "match.all.sync.b64 d|p, 7, -1;", thread_count: 3, expect: {d: 7, p: 1}}

  - syntax: activemask.b32
    summary: >-
      The lanes that execute this instruction together. Lanes whose paths have diverged and joined again need not do so
      until they have synchronized, so a proof covers each way to divide them.
    let: {needs_launch: True}
    operands: {d: out b32}
    min_version: {6.2: True}
    body: |
      d = active_lanes() & find_equal_lanes(convergence_group())
    source: PTX ISA 9.4, section 9.7.15.12
    evidence: manual
    examples:
      - asm: "mov.b32 a, %laneid; setp.ne.u32 p, a, 1; mov.b32 d, 0; @p activemask.b32 d;"
        thread_count: 3
        expect: {d: [5, 0, 5]}

  - syntax: elect.sync
    summary: >-
      Elects one lane of the mask: d is its index, and the predicate is true in that lane. The manual promises only
      that the election is deterministic. An H100 elects the lowest lane.
    let: {needs_launch: True}
    operands: {d: out b33 pair, mask: u32 plain}
    targets: sm >= 90
    min_version: {8.0: True}
    body: |
      check_member_mask(mask)
      leader = find_lowest_lane(mask & active_lanes())[4:0]
      d = join([leader, 1 if leader == lane() else 0], 32)
    source: PTX ISA 9.4, section 9.7.15.15
    evidence: measured
    chip: H100
    weaker: {inferred: sm != 90}
    examples:
      - {asm: "elect.sync d|p, -1;", thread_count: 3, expect: {d: 0, p: [1, 0, 0]}}

  - syntax: <op>
    summary: The shuffles and votes without .sync.
    choices: {op: [shfl.up, shfl.down, shfl.bfly, shfl.idx, vote.all, vote.any, vote.uni, vote.ballot]}
    undefined: the form without .sync is deprecated, and has no member mask
    source: PTX ISA 9.4, section 9.7.10.5, 9.7.15.9
    evidence: manual
