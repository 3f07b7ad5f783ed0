// Appended to the user's file. nvcc's debugging information describes a type that C++ passes through a hidden
// pointer, such as half2, as that pointer. `box_types` gives a function type whose parameters are the result
// and the parameters of the entry, each behind one more pointer unless it is a reference.
namespace isa_sim_added {

template <class T> struct Boxed { using type = T*; };
template <class T> struct Boxed<T&> { using type = T&; };
template <class T> struct Boxed<T&&> { using type = T&; };

template <class Result, class... Arguments>
__host__ __device__ auto box_types(Result (*)(Arguments...))
    -> void (*)(typename Boxed<Result>::type, typename Boxed<Arguments>::type...);

}
__device__ decltype(isa_sim_added::box_types(isa_sim_choice::isa_sim_entry)) isa_sim_boxed_types = nullptr;
