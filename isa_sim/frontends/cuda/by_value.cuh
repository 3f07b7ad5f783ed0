// Appended to the user's file. C++ passes a type with a user-defined copy constructor, such as half2, through
// hidden pointers. For a function with such a type, `select_entry` returns a wrapper that passes the bytes by
// value, so that `arg0` and `ret` refer to the first argument and the result of the C++ signature.
namespace isa_sim_added {

template <class T> constexpr bool is_indirect = __is_class(T) && !__is_trivially_copyable(T);

template <class T, bool = is_indirect<T>> struct ByValue { using type = T; };
template <class T> struct ByValue<T, true> { struct alignas(T) type { unsigned char bytes[sizeof(T)]; }; };

template <auto function, class Result, class... Arguments>
__device__ typename ByValue<Result>::type call_by_value(typename ByValue<Arguments>::type... arguments) {
  if constexpr (is_indirect<Result>) {
    Result result = function(reinterpret_cast<Arguments&&>(arguments)...);
    typename ByValue<Result>::type result_bytes;
    memcpy(&result_bytes, &result, sizeof result_bytes);
    return result_bytes;
  } else {
    return function(reinterpret_cast<Arguments&&>(arguments)...);
  }
}

template <auto function, class Result, class... Arguments>
__device__ constexpr auto select_entry(Result (*)(Arguments...)) {
  if constexpr ((is_indirect<Result> || ... || is_indirect<Arguments>)) {
    return &call_by_value<function, Result, Arguments...>;
  } else {
    return function;
  }
}

}
