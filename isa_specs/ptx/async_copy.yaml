# yaml-language-server: $schema=../schema.json
version: 2
dialect: ptx

functions: |
  def copy_asynchronously(destination, source, size, source_size):
    # Copy `source_size` bytes, and fill the rest of the `size` bytes with zeros.
    group, value = state("async group"), 0
    source = to_generic_address("global", source) if source_size != 0 else source
    fault(source_size > size, "the source size of an asynchronous copy exceeds its size")
    fault(source_size != 0 and source & size - 1 != 0, f"misaligned {size}-byte load at {{}}", source)
    for chunk in (16, 8, 4, 2, 1):  # one load for each set bit of `source_size`
      offset = source_size & (size - 1) & ~(2 * chunk - 1)
      if chunk <= size and source_size & chunk != 0:
        value = value | load((source + offset)[63:0], chunk, alignment=1, async_group=group) << 8 * offset
    store(to_generic_address("shared", destination), size, value, async_group=group)

instructions:
  - syntax: cp.async.<cache>.<space_name>.global
    summary: >-
      Starts to copy `size` bytes from global to shared memory. Until the thread has waited for the copy, no thread may
      access the destination or write the source.
    choices: {cache: [ca, cg], space_name: [shared, "shared::cta"]}
    let: {needs_launch: True, allowed_constants: '{"size": [4, 8, 16] if cache == "ca" else [16]}'}
    operands: {destination: u64 address shared, source: u64 address global prefetchable hintable, size: u32 constant}
    targets: sm >= 80
    body: |
      copy_asynchronously(destination, source, size, size)
    source: PTX ISA 9.4, section 9.7.10.28.3.1
    evidence: measured
    chip: H100
    examples:
      - asm: >-
          .global .b32 g = 5; .shared .b32 s;
          cp.async.ca.shared.global [s], [g], 4; cp.async.wait_all; ld.shared.b32 d, [s];
        thread_count: 1
        expect: {d: 5}

  - syntax: cp.async.<cache>.<space_name>.global
    summary: Starts to copy the first `source_size` bytes, and fills the rest of the `size` bytes with zeros.
    choices: {cache: [ca, cg], space_name: [shared, "shared::cta"]}
    let: {needs_launch: True, allowed_constants: '{"size": [4, 8, 16] if cache == "ca" else [16]}'}
    operands:
      destination: u64 address shared
      source: u64 address global prefetchable hintable
      size: u32 constant
      source_size: u32 plain
    targets: sm >= 80
    body: |
      copy_asynchronously(destination, source, size, source_size)
    source: PTX ISA 9.4, section 9.7.10.28.3.1
    evidence: measured
    chip: H100
    examples:
      - asm: >-
          .global .b32 g = 0x44332211; .shared .b32 s;
          cp.async.ca.shared.global [s], [g], 4, 3; cp.async.wait_all; ld.shared.b32 d, [s];
        thread_count: 1
        expect: {d: 0x332211}

  - syntax: cp.async.<cache>.<space_name>.global
    summary: Starts to copy `size` bytes or, if `ignores_source` is true, to fill them with zeros.
    choices: {cache: [ca, cg], space_name: [shared, "shared::cta"]}
    let: {needs_launch: True, allowed_constants: '{"size": [4, 8, 16] if cache == "ca" else [16]}'}
    operands:
      destination: u64 address shared
      source: u64 address global prefetchable hintable
      size: u32 constant
      ignores_source: pred register
    targets: sm >= 80
    min_version: {7.5: True}
    body: |
      copy_asynchronously(destination, source, size, 0 if ignores_source == 1 else bits(size))
    source: PTX ISA 9.4, section 9.7.10.28.3.1
    evidence: measured
    chip: H100
    examples:
      - asm: >-
          .reg .pred p; .reg .b32 d; .reg .b64 a; .shared .b32 s; mov.b64 a, 0; setp.eq.u64 p, a, 0;
          cp.async.ca.shared.global [s], [a], 4, p; cp.async.wait_all; ld.shared.b32 d, [s];
        thread_count: 1
        expect: {d: 0}

  - syntax: cp.async.<op>
    summary: >-
      .commit_group ends the thread's current group of copies. .wait_all does so too, and waits for all of the thread's
      groups.
    choices: {op: [commit_group, wait_all]}
    let: {needs_launch: True}
    targets: sm >= 80
    body: |
      group_count = (state("async group") + 1)[31:0]
      set_state("async group", group_count)
      if op == "wait_all":
        complete_async(group_count)
    source: PTX ISA 9.4, sections 9.7.10.28.3.2-3
    evidence: manual
    examples:
      - asm: >-
          .global .b32 g = 5; .shared .b32 s;
          cp.async.ca.shared.global [s], [g], 4; cp.async.commit_group; cp.async.wait_all; ld.shared.b32 d, [s];
        thread_count: 1
        expect: {d: 5}

  - syntax: cp.async.wait_group
    summary: Waits for the thread's committed groups of copies, except for the latest `pending_count` groups.
    let: {needs_launch: True}
    operands: {pending_count: u32 constant}
    targets: sm >= 80
    body: |
      complete_async(max(state("async group") - pending_count, 0))
    source: PTX ISA 9.4, section 9.7.10.28.3.3
    evidence: manual
    examples:
      - asm: >-
          .global .b32 g = 5; .shared .b32 s; cp.async.ca.shared.global [s], [g], 4;
          cp.async.commit_group; cp.async.commit_group; cp.async.wait_group 1; ld.shared.b32 d, [s];
        thread_count: 1
        expect: {d: 5}
