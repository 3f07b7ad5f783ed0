// Appended to the user's C file: what signature.h does for C++. `isa_sim_type` is the type of the result.
#define ISA_SIM_IS(type, other) __builtin_types_compatible_p(type, other)
#define ISA_SIM_IS_NARROW(type) \
  (ISA_SIM_IS(type, _Bool) || ISA_SIM_IS(type, char) || ISA_SIM_IS(type, signed char) || \
   ISA_SIM_IS(type, unsigned char) || ISA_SIM_IS(type, short) || ISA_SIM_IS(type, unsigned short))
#define ISA_SIM_BYTES(type) (ISA_SIM_IS_NARROW(type) ? 4 : sizeof(type))
#define ISA_SIM_WORDS(type) ((ISA_SIM_BYTES(type) + 3) / 4)
#define ISA_SIM_IS_VOID ISA_SIM_IS(isa_sim_type, void)
#define ISA_SIM_RESULT_BYTES (ISA_SIM_IS_VOID ? 0 : ISA_SIM_BYTES(isa_sim_type))

#define ISA_SIM_LOAD(type, first_word) ({ \
  type isa_sim_value; \
  if (ISA_SIM_IS(type, _Bool)) isa_sim_arguments[first_word] &= 1; \
  __builtin_memcpy(&isa_sim_value, isa_sim_arguments + first_word, sizeof isa_sim_value); \
  isa_sim_value; \
})

#define ISA_SIM_STORE(call) { \
  __auto_type isa_sim_result = __builtin_choose_expr(ISA_SIM_IS_VOID, (call, 0), call); \
  __auto_type isa_sim_extended = __builtin_choose_expr( \
      ISA_SIM_IS_NARROW(isa_sim_type), \
      0 + __builtin_choose_expr(ISA_SIM_IS_NARROW(isa_sim_type), isa_sim_result, 0), isa_sim_result); \
  __builtin_memcpy(isa_sim_results, &isa_sim_extended, ISA_SIM_RESULT_BYTES); \
}
