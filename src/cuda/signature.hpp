// Lets an entry point take its signature from NVIDIA's header, given only the number of its parameters:
//
//   cudaError_t cudaFree(EACH_1(PARAMETER, cudaFree)) { return release(EACH_1(ARGUMENT, cudaFree)); }
#pragma once

#include <cstddef>
#include <type_traits>

namespace softwarp {

template <size_t index, typename Function>
struct Parameter;
template <typename Result, typename First, typename... Rest>
struct Parameter<0, Result(First, Rest...)> : std::type_identity<First> {};
template <size_t index, typename Result, typename First, typename... Rest>
struct Parameter<index, Result(First, Rest...)> : Parameter<index - 1, Result(Rest...)> {};

}  // namespace softwarp

#define PARAMETER(name, index) softwarp::Parameter<index, decltype(name)>::type argument##index
#define ARGUMENT(name, index) argument##index

#define EACH_0(F, name)
#define EACH_1(F, name) F(name, 0)
#define EACH_2(F, name) EACH_1(F, name), F(name, 1)
#define EACH_3(F, name) EACH_2(F, name), F(name, 2)
#define EACH_4(F, name) EACH_3(F, name), F(name, 3)
#define EACH_5(F, name) EACH_4(F, name), F(name, 4)
#define EACH_6(F, name) EACH_5(F, name), F(name, 5)
#define EACH_7(F, name) EACH_6(F, name), F(name, 6)
#define EACH_8(F, name) EACH_7(F, name), F(name, 7)
#define EACH_9(F, name) EACH_8(F, name), F(name, 8)
#define EACH_10(F, name) EACH_9(F, name), F(name, 9)
#define EACH_11(F, name) EACH_10(F, name), F(name, 10)
#define EACH_12(F, name) EACH_11(F, name), F(name, 11)
#define EACH_13(F, name) EACH_12(F, name), F(name, 12)
#define EACH_14(F, name) EACH_13(F, name), F(name, 13)
#define EACH_15(F, name) EACH_14(F, name), F(name, 14)
#define EACH_16(F, name) EACH_15(F, name), F(name, 15)
#define EACH_17(F, name) EACH_16(F, name), F(name, 16)
#define EACH_18(F, name) EACH_17(F, name), F(name, 17)
