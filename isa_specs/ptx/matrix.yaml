# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

sets:
  matrix_count: [x1, x2, x4]

# A fragment is the part of an 8x8 matrix of 16-bit elements that one lane holds. Lane n has columns 2 * (n % 4) and
# 2 * (n % 4) + 1 of row n // 4. In memory, lane 8 * m + r supplies the address of row r of matrix m.
functions: |
  def check_whole_warp():
    absent = active_lanes() ^ 0xffffffff
    lane_fault(absent != 0, "bad mask: all 32 lanes of the warp are required, but {thread} does not execute the instruction",
               find_lowest_lane(absent))

  def transpose_fragment(fragment):
    row, column = lane() >> 2, 2 * lane()[1:0]
    words = [from_lane(fragment, 4 * (column + k) + (row >> 1)) for k in range(2)]
    return join([word[31:16] if row[0] == 1 else word[15:0] for word in words], 16)

  def to_row_address(address):
    if not space:
      fault(address >> 56 != state("shared window") >> 56, "{} is not a shared address", address)
    return to_generic_address(space, address)

instructions:
  - syntax: ldmatrix.sync.aligned.m8n8.<matrix_count>{.trans}{.<space_name>}.b16
    summary: >-
      The warp loads 8x8 matrices from shared memory. Lane 8m + r supplies the address of row r of matrix m, and lane n
      receives two elements of row n / 4 of each matrix, or of that column with .trans.
    choices: {space_name: [shared, "shared::cta"]}
    let:
      needs_launch: True
      space: get_state_space(space_name)
      data_type: f"b32{matrix_count}"
    operands: {d: out data_type vector, a: u64 address space}
    targets: sm >= 75
    min_version: {6.5: True, 7.8: space_name == "shared::cta"}
    body: |
      check_whole_warp()
      # Before sm_80, the addresses of the other lanes must be valid too.
      row = load(to_row_address(a), 16) if lane() < 8 * count(data_type) or sm < 80 else 0
      for index in range(count(data_type)):
        words = [from_lane(word, 8 * index + (lane() >> 2)) for word in split(row, b32, 4)]
        fragment = words[lane()[1:0]]
        d[index] = transpose_fragment(fragment) if trans else fragment
    source: PTX ISA 9.4, section 9.7.16.5.15
    evidence: measured
    chip: H100
    examples:
      - asm: >-
          .shared .align 16 .b32 s[32]; mov.b32 n, %laneid; mov.b64 base, s; mad.lo.u32 x, n, 0x20002, 0x10000;
          mad.wide.u32 a, n, 4, base; st.shared.b32 [a], x; bar.warp.sync -1; mad.wide.u32 a, n, 16, base;
          ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {y}, [a]; shfl.sync.idx.b32 d, y, 6, 31, -1;
        thread_count: 32
        target: sm_80
        expect: {d: 0x00290021}

  - syntax: stmatrix.sync.aligned.m8n8.<matrix_count>{.trans}{.<space_name>}.b16
    summary: The warp stores 8x8 matrices to shared memory, in the layout of `ldmatrix`.
    choices: {space_name: [shared, "shared::cta"]}
    let:
      needs_launch: True
      space: get_state_space(space_name)
      data_type: f"b32{matrix_count}"
    operands: {a: u64 address space, b: data_type vector plain}
    targets: sm >= 90
    body: |
      check_whole_warp()
      row = 0
      for index in range(count(data_type)):
        fragment = transpose_fragment(b[index]) if trans else b[index]
        words = [from_lane(fragment, 4 * lane()[2:0] + k) for k in range(4)]
        row = join(words, 32) if index == 0 or lane() >> 3 == index else row
      if lane() < 8 * count(data_type):
        store(to_row_address(a), 16, row)
    source: PTX ISA 9.4, section 9.7.16.5.16
    evidence: measured
    chip: H100
    examples:
      - asm: >-
          .shared .align 16 .b32 s[32]; mov.b32 n, %laneid; mov.b64 base, s; mad.wide.u32 a, n, 16, base;
          stmatrix.sync.aligned.m8n8.x1.shared.b16 [a], {n}; bar.warp.sync -1; ld.shared.b32 d, [s+52];
        thread_count: 32
        expect: {d: 13}

  - syntax: movmatrix.sync.aligned.m8n8.trans.b16
    summary: Transposes an 8x8 matrix that the warp holds in the layout of `ldmatrix`.
    let: {needs_launch: True}
    operands: {d: out b32, a: b32 plain}
    targets: sm >= 75
    min_version: {7.8: True}
    body: |
      check_whole_warp()
      d = transpose_fragment(a)
    source: PTX ISA 9.4, section 9.7.16.5.17
    evidence: measured
    chip: H100
    examples:
      - asm: >-
          mov.b32 n, %laneid; mad.lo.u32 x, n, 0x20002, 0x10000;
          movmatrix.sync.aligned.m8n8.trans.b16 y, x; shfl.sync.idx.b32 d, y, 6, 31, -1;
        thread_count: 32
        expect: {d: 0x00290021}

  - syntax: <op>.sync.aligned.<shape>
    summary: The shapes for elements of at most 8 bits.
    choices: {op: [ldmatrix, stmatrix], shape: [m16n16, m8n16, m16n8]}
    undefined: only the shape .m8n8 is implemented
    source: PTX ISA 9.4, sections 9.7.16.5.15-16
    evidence: manual
