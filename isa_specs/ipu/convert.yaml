# yaml-language-server: $schema=../schema.json
version: 2
dialect: ipu

functions: |
  def convert_to_fp8(x):
    # Infinity does not saturate. Overflow is detected after rounding; this is inferred, not documented.
    exact = x * 2 ** frombits(s6, state("FP_SCL"))
    if state("FP_NFMT")[1] == 1:
      return bits(round_to_fp8(e4m3fnuz, exact, isinf(x) or isnan(x)))
    return bits(round_to_fp8(e5m2fnuz, exact, isinf(x) or isnan(x)))

  def round_to_fp8(T, exact, is_non_finite):
    result = T(exact, overflow=nan)
    if isnan(result) and not is_non_finite:
      return result if state("FP_CTL.NANOO") == 1 else T(exact, saturate=True)
    return result

  def convert_from_fp8(encoding):
    x = frombits(e4m3fnuz, encoding) if state("FP_NFMT")[1] == 1 else frombits(e5m2fnuz, encoding)
    return round_to_f16(x * 2 ** frombits(s6, state("FP_SCL")), create_unspecified_nan(f16))

  def round_to_f16(exact, nan_value):
    result = f16(exact, nan=nan_value)
    if isinf(f16(exact)):
      return nan_value if state("FP_CTL.NANOO") == 1 else f16(exact, saturate=True)
    return result

  def convert_f32_to_f16(x):
    non_finite_result = convert_non_finite(f16, x)
    return non_finite_result if isinf(x) else round_to_f16(x, non_finite_result)

  def convert_f16_to_f32(x):
    return convert_non_finite(f32, x) if isinf(x) or isnan(x) else f32(x)

instructions:
  - syntax: f16v8tof8
    summary: >-
      Eight halves, times 2^$FP_SCL, to FP8: e4m3fnuz if bit 1 of $FP_NFMT is set, else e5m2fnuz. Overflow saturates,
      or with $FP_CTL.NANOO produces NaN. Infinity always produces NaN.
    operands: {d: out b8x8 a, x: f16x8 a}
    body: |
      check_float_mode(True)
      d = [convert_to_fp8(half) for half in x]
    source: poplibs, inlineAssemblerCast.hpp and QuarterTypeArithmeticTests.cpp
    evidence: vendor
    examples:
      - asm: f16v8tof8 $a4:5, $a0:3
        given: {"$a0:1": 0x4880484047c04740, "$a2:3": 0x7c00fbff80003a00, $FP_NFMT: 3, $FP_SCL: 0, $FP_CTL: 0}
        expect: {"$a4:5": 0x80ff003c59585856}

  - syntax: f16v2tof8
    summary: As f16v8tof8, for two halves. The upper half of the result is unspecified.
    operands: {d: out b32 a, x: f16x2 a}
    body: |
      check_float_mode(True)
      d = join([convert_to_fp8(half) for half in x], 8) | open(16, "upper half of the result") << 16
    source: poplibs, inlineAssemblerCast.hpp, which uses only the lowest byte
    evidence: inferred
    examples:
      - asm: "f16v2tof8 $a0, $a0; and $a0, $a0, 0xff"
        given: {$a0: 0x3a00, $FP_NFMT: 3, $FP_SCL: 0x3e, $FP_CTL: 0}
        expect: {$a0: 0x2c}

  - syntax: f8v<n>tof16
    summary: >-
      The lowest FP8 values of a register, times 2^$FP_SCL, to halves. Vendor tests cover only the scales at which
      this is exact; beyond them it is assumed to round to nearest even, and to overflow as f32tof16 does.
    choices: {n: ["2", "4"]}
    let: {result_type: 'f"f16x{n}"'}
    operands: {d: out result_type a, x: b8x4 a}
    body: |
      check_float_mode(True)
      d = [convert_from_fp8(x[k]) for k in range(len(d))]
    source: poplibs, inlineAssemblerCast.hpp and QuarterTypeArithmeticTests.cpp
    evidence: inferred
    examples:
      - asm: f8v4tof16 $a0:1, $a2
        given: {$a2: 0x017f403c, $FP_NFMT: 3, $FP_SCL: 0, $FP_CTL: 0}
        expect: {"$a0:1": 0x14005b803c003a00}

  - syntax: f32tof16
    summary: >-
      From f32 to a half, in both halves of the register. Overflow produces 65504, or with $FP_CTL.NANOO NaN; never
      infinity.
    operands: {d: out f16x2 a, x: f32 a}
    body: |
      check_float_mode(True)
      half = convert_f32_to_f16(x)
      d = [half, half]
    source: Tile Vertex ISA, f32tof16; Poplar API, FloatingPointBehaviour
    evidence: manual
    examples:
      - {asm: "f32tof16 $a0, $a1", given: {$a1: 0x40e00000, $FP_CTL: 0}, expect: {$a0: 0x47004700}}
      - {asm: "f32tof16 $a0, $a1", given: {$a1: 0xc9742400, $FP_CTL: 0}, expect: {$a0: 0xfbfffbff}}

  - syntax: f32v<n>tof16
    summary: As f32tof16, for each lane.
    choices: {n: ["2", "4"]}
    let: {result_type: 'f"f16x{n}"', source_type: 'f"f32x{n}"'}
    operands: {d: out result_type a, x: source_type a}
    body: |
      check_float_mode(True)
      d = [convert_f32_to_f16(single) for single in x]
    source: Tile Vertex ISA, f32v2tof16 and f32v4tof16
    evidence: manual
    examples:
      - {asm: "f32v2tof16 $a0, $a2:3", given: {"$a2:3": 0xc00000003f800000, $FP_CTL: 0}, expect: {$a0: 0xc0003c00}}

  - syntax: f16tof32
    summary: The lower half of a register to f32.
    operands: {d: out f32 a, x: f16x2 a}
    body: |
      check_float_mode()
      d = convert_f16_to_f32(x[0])
    source: Tile Vertex ISA, f16tof32, which does not say which half
    evidence: inferred
    examples:
      - {asm: "f16tof32 $a0, $a1", given: {$a1: 0x3c004700}, expect: {$a0: 0x40e00000}}

  - syntax: f16v2tof32
    summary: Two halves to f32.
    operands: {d: out f32x2 a, x: f16x2 a}
    body: |
      check_float_mode()
      d = [convert_f16_to_f32(half) for half in x]
    source: Tile Vertex ISA, f16v2tof32
    evidence: manual
    examples:
      - {asm: "f16v2tof32 $a0:1, $a2", given: {$a2: 0x0001c000}, expect: {"$a0:1": 0x33800000c0000000}}
