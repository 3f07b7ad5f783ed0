// Evaluates PTX cvt instructions with the host code of CUDA's narrow-float headers. No GPU is involved.
// Usage: record OPCODE. Reads a line "a b" of hex register values for each case, and prints d in hex.
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <string>

using Word = uint32_t;
using Name = std::string;
using Form = std::function<Word(Word a, Word b)>;

template <typename To, typename From>
static To bit_cast(From from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    std::memcpy(static_cast<void*>(&to), &from, sizeof to);
    return to;
}

// cvt puts a in the upper half of d, and the headers put .y there.
static float2 to_float2(Word a, Word b) { return {bit_cast<float>(b), bit_cast<float>(a)}; }
static __half2_raw to_half2(Word a) { return bit_cast<__half2_raw>(a); }
static __nv_bfloat162_raw to_bfloat162(Word a) { return bit_cast<__nv_bfloat162_raw>(a); }

static void add_sm_107_forms(std::map<Name, Form>& forms) {
    forms["cvt.rz.satfinite.e2m1x2.f32"] = [](Word a, Word b) {
        return __nv_cvt_float2_to_fp4x2(to_float2(a, b), __NV_E2M1, cudaRoundZero);
    };
    forms["cvt.rz.satfinite.e2m3x2.f16x2"] = [](Word a, Word) {
        return __nv_cvt_halfraw2_to_fp6x2(to_half2(a), __NV_E2M3, cudaRoundZero);
    };
    forms["cvt.rz.satfinite.e3m2x2.bf16x2"] = [](Word a, Word) {
        return __nv_cvt_bfloat16raw2_to_fp6x2(to_bfloat162(a), __NV_E3M2, cudaRoundZero);
    };

    const std::map<Name, cudaRoundMode> roundings = {
        {"cvt.rn", cudaRoundNearest}, {"cvt.rz", cudaRoundZero}, {"cvt.rp", cudaRoundPosInf}};
    for (const auto& entry : roundings) {
        for (auto saturation : {__NV_NOSAT, __NV_SATFINITE}) {
            const Name stem = entry.first + (saturation == __NV_SATFINITE ? ".satfinite" : "") + ".ue5m3x2";
            const auto rounding = entry.second;
            forms[stem + ".f32"] = [=](Word a, Word b) {
                return __nv_cvt_float2_to_ue5m3x2(to_float2(a, b), saturation, rounding);
            };
            forms[stem + ".f16x2"] = [=](Word a, Word) {
                return __nv_cvt_half2raw_to_ue5m3x2(to_half2(a), saturation, rounding);
            };
            forms[stem + ".bf16x2"] = [=](Word a, Word) {
                return __nv_cvt_bfloat162raw_to_ue5m3x2(to_bfloat162(a), saturation, rounding);
            };
        }
    }
    forms["cvt.rn.f16x2.ue5m3x2"] = [](Word a, Word) { return bit_cast<Word>(__nv_cvt_ue5m3x2_to_halfraw2(a)); };
    forms["cvt.rn.bf16x2.ue5m3x2"] = [](Word a, Word) {
        return bit_cast<Word>(__nv_cvt_ue5m3x2_to_bf162raw(a));
    };
}

static std::map<Name, Form> build_forms() {
    std::map<Name, Form> forms;
    const Name narrow = "cvt.rn.satfinite.";
    constexpr auto rn = cudaRoundNearest;

    forms[narrow + "e2m1x2.f32"] = [](Word a, Word b) {
        return __nv_cvt_float2_to_fp4x2(to_float2(a, b), __NV_E2M1, rn);
    };
    forms[narrow + "e2m1x2.f16x2"] = [](Word a, Word) {
        return __nv_cvt_halfraw2_to_fp4x2(to_half2(a), __NV_E2M1, rn);
    };
    forms[narrow + "e2m1x2.bf16x2"] = [](Word a, Word) {
        return __nv_cvt_bfloat16raw2_to_fp4x2(to_bfloat162(a), __NV_E2M1, rn);
    };
    forms["cvt.rn.f16x2.e2m1x2"] = [](Word a, Word) {
        return bit_cast<Word>(__nv_cvt_fp4x2_to_halfraw2(a, __NV_E2M1));
    };

    for (auto kind : {__NV_E2M3, __NV_E3M2}) {
        const Name type = kind == __NV_E2M3 ? "e2m3x2" : "e3m2x2";
        forms[narrow + type + ".f32"] = [=](Word a, Word b) {
            return __nv_cvt_float2_to_fp6x2(to_float2(a, b), kind, rn);
        };
        forms[narrow + type + ".f16x2"] = [=](Word a, Word) {
            return __nv_cvt_halfraw2_to_fp6x2(to_half2(a), kind, rn);
        };
        forms[narrow + type + ".bf16x2"] = [=](Word a, Word) {
            return __nv_cvt_bfloat16raw2_to_fp6x2(to_bfloat162(a), kind, rn);
        };
        forms["cvt.rn.f16x2." + type] = [=](Word a, Word) {
            return bit_cast<Word>(__nv_cvt_fp6x2_to_halfraw2(a, kind));
        };
    }

    for (auto kind : {__NV_E4M3, __NV_E5M2}) {
        const Name type = kind == __NV_E4M3 ? "e4m3x2" : "e5m2x2";
        forms[narrow + type + ".bf16x2"] = [=](Word a, Word) {
            return __nv_cvt_bfloat16raw2_to_fp8x2(to_bfloat162(a), __NV_SATFINITE, kind);
        };
    }

    for (auto rounding : {cudaRoundZero, cudaRoundPosInf}) {
        for (auto saturation : {__NV_NOSAT, __NV_SATFINITE}) {
            const Name stem = Name(rounding == cudaRoundZero ? "cvt.rz" : "cvt.rp") +
                              (saturation == __NV_SATFINITE ? ".satfinite" : "") + ".ue8m0x2";
            forms[stem + ".f32"] = [=](Word a, Word b) {
                return __nv_cvt_float2_to_e8m0x2(to_float2(a, b), saturation, rounding);
            };
            forms[stem + ".bf16x2"] = [=](Word a, Word) {
                return __nv_cvt_bfloat162raw_to_e8m0x2(to_bfloat162(a), saturation, rounding);
            };
        }
    }
    forms["cvt.rn.bf16x2.ue8m0x2"] = [](Word a, Word) {
        return bit_cast<Word>(__nv_cvt_e8m0x2_to_bf162raw(a));
    };
    add_sm_107_forms(forms);
    return forms;
}

int main(int argc, char** argv) {
    const auto forms = build_forms();
    if (argc != 2 || !forms.count(argv[1])) {
        std::fputs("usage: record OPCODE, one of\n", stderr);
        for (const auto& form : forms) std::fprintf(stderr, "  %s\n", form.first.c_str());
        return 2;
    }
    const Form& form = forms.at(argv[1]);
    for (Word a, b; std::scanf("%x %x", &a, &b) == 2;) std::printf("%x\n", form(a, b));
}
