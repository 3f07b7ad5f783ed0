// Appended to the user's file, in C or C++. entry_wrapper.py defines the macros and explains the convention.
#define ISA_SIM_CLAMP(count, limit) ((count) < 1 ? 1 : (count) < (limit) ? (count) : (limit))
#define ISA_SIM_INPUT_WORDS ISA_SIM_CLAMP(isa_sim_argument_words, ISA_SIM_DIRECT_ARGUMENT_WORDS)
#define ISA_SIM_OUTPUT_WORDS ISA_SIM_CLAMP(isa_sim_result_words, ISA_SIM_DIRECT_RESULT_WORDS)
#define ISA_SIM_READ(index) \
  if (index < isa_sim_argument_words) \
    __asm__ volatile("; isa_sim_argument " #index " %0" : "=v"(isa_sim_arguments[index]));
#define ISA_SIM_WRITE(index) \
  if (index < isa_sim_result_words) \
    __asm__ volatile("; isa_sim_result " #index " %0" : : "v"(isa_sim_results[index]));

typedef unsigned isa_sim_input_type __attribute__((ext_vector_type(ISA_SIM_INPUT_WORDS)));
typedef unsigned isa_sim_output_type __attribute__((ext_vector_type(ISA_SIM_OUTPUT_WORDS)));

ISA_SIM_SPECIFIER __attribute__((used, flatten))
isa_sim_output_type isa_sim_wrapper(isa_sim_input_type isa_sim_input) {
  unsigned isa_sim_arguments[isa_sim_argument_words + 1], isa_sim_results[isa_sim_result_words + 1];
  isa_sim_output_type isa_sim_output;
  __builtin_memcpy(isa_sim_arguments, &isa_sim_input, 4 * ISA_SIM_INPUT_WORDS);
  __builtin_memset(isa_sim_results, 0, sizeof isa_sim_results);
  ISA_SIM_BODY
  __builtin_memcpy(&isa_sim_output, isa_sim_results, 4 * ISA_SIM_OUTPUT_WORDS);
  return isa_sim_output;
}

#ifdef __cplusplus
extern "C" __attribute__((global))
#else
__attribute__((amdgpu_kernel))
#endif
void isa_sim_probe(void) { ISA_SIM_PROBE_BODY }
