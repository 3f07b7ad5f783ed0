// Appended to the user's C++ file. Calls a function whose arguments and result are arrays of 32-bit words.
namespace isa_sim_added {

// `type` is what the words of a value hold: the address for a reference, and 32 bits for a narrow integer.
template <class _Value, bool = __is_integral(_Value) || __is_enum(_Value)> struct Stored { using type = _Value; };
template <class _Value> struct Stored<_Value&, false> { using type = _Value*; };
template <class _Value> struct Stored<_Value&&, false> { using type = _Value*; };
template <class _Value> struct Stored<_Value, true> {
  template <bool _IsNarrow, class = void> struct Choice { using type = _Value; };
  template <class _Unused> struct Choice<true, _Unused> { using type = int; };
  using type = typename Choice<(sizeof(_Value) < 4)>::type;
};

template <class _Value> constexpr unsigned byte_count = sizeof(typename Stored<_Value>::type);
template <> constexpr unsigned byte_count<void> = 0;
template <class _Value> constexpr unsigned word_count = (byte_count<_Value> + 3) / 4;

template <class _Value> struct Argument {
  using Object = typename Stored<_Value>::type;
  alignas(Object) unsigned char bytes[sizeof(Object)];

  __attribute__((device, always_inline)) Argument(const unsigned* __words) {
    __builtin_memcpy(bytes, __words, sizeof bytes);
  }

  __attribute__((device, always_inline)) decltype(auto) get_value() {
    Object& __object = *reinterpret_cast<Object*>(bytes);
    if constexpr (__is_reference(_Value)) return static_cast<_Value>(*__object);
    else if constexpr (__is_same(_Value, bool)) return bool(__object & 1);
    else if constexpr (!__is_same(_Value, Object)) return static_cast<_Value>(__object);
    else return static_cast<Object&&>(__object);
  }
};

template <class _Index, _Index... _Indices> struct Sequence {};

template <class _Result, class... _Parameters> struct Signature {
  static constexpr unsigned argument_words = (0 + ... + word_count<_Parameters>);
  static constexpr unsigned result_words = word_count<_Result>;

  template <unsigned _Index> static constexpr unsigned first_word = [] {
    unsigned __counts[] = {word_count<_Parameters>..., 0}, __sum = 0;
    for (unsigned __index = 0; __index < _Index; __index++) __sum += __counts[__index];
    return __sum;
  }();

  template <auto _Function, unsigned... _Indices>
  __attribute__((device, always_inline, flatten))
  static void call_function(const unsigned* __in, unsigned* __out, Sequence<unsigned, _Indices...>) {
#define ISA_SIM_CALL _Function(Argument<_Parameters>(__in + first_word<_Indices>).get_value()...)
    if constexpr (__is_void(_Result)) {
      ISA_SIM_CALL;
    } else if constexpr (__is_reference(_Result)) {
      auto&& __result = ISA_SIM_CALL;
      auto __address = __builtin_addressof(__result);
      __builtin_memcpy(__out, &__address, sizeof __address);
    } else {
      auto __result = static_cast<typename Stored<_Result>::type>(ISA_SIM_CALL);
      __builtin_memcpy(__out, __builtin_addressof(__result), sizeof __result);
    }
  }

  template <auto _Function>
  __attribute__((device, always_inline)) static void call_function(const unsigned* __in, unsigned* __out) {
    call_function<_Function>(__in, __out, __make_integer_seq<Sequence, unsigned, sizeof...(_Parameters)>());
  }

  template <class _Value> __attribute__((device, always_inline)) static void print_size() {
    __asm__ volatile("; isa_sim_size %0" : : "n"(byte_count<_Value>));
  }

  __attribute__((device, always_inline)) static void print_sizes() {
    (print_size<_Result>(), ..., print_size<_Parameters>());
  }
};

template <class _Result, class... _Parameters>
__attribute__((host, device)) Signature<_Result, _Parameters...> deduce_signature(_Result (*)(_Parameters...));

}
