#pragma once

// For the files that hold our declarations against NVIDIA's headers.

#include <string_view>
#include <type_traits>

// A real type in our terms. Any type that is not listed must be the very same.
template <typename T>
struct Ours : std::conditional<std::is_enum_v<T> && sizeof(T) == sizeof(int), int, T> {};
template <typename T>
struct Ours<T*> : std::add_pointer<typename Ours<T>::type> {};
template <typename Returned, typename... Parameters>
struct Ours<Returned(Parameters...)>
    : std::type_identity<typename Ours<Returned>::type(typename Ours<Parameters>::type...)> {};
#define STANDS_FOR(ours, real) \
  template <>                  \
  struct Ours<real> : std::type_identity<ours> {};
STANDS_FOR(void, void)
STANDS_FOR(const void, const void)

#define SAME_TYPE(ours, real) \
  static_assert(std::is_same_v<decltype(ours), Ours<decltype(&real)>::type>);

// A header sends a name on to a later symbol where the first has other parameters. The exception,
// since CUDA 12.8, has the same ones, and older drivers know only the first.
#define SPELLED(name) std::string_view(#name)
#define IS_CURRENT(name, symbol, ...) \
  static_assert(SPELLED(symbol) == #symbol || std::string_view(#symbol) == "cuEventElapsedTime");
