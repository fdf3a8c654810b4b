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

template <typename Function>
struct Result;
template <typename Type, typename... Parameters>
struct Result<Type(Parameters...)> : std::type_identity<Type> {};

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
#define EACH_19(F, name) EACH_18(F, name), F(name, 18)
#define EACH_20(F, name) EACH_19(F, name), F(name, 19)
#define EACH_21(F, name) EACH_20(F, name), F(name, 20)
#define EACH_22(F, name) EACH_21(F, name), F(name, 21)
#define EACH_23(F, name) EACH_22(F, name), F(name, 22)
#define EACH_24(F, name) EACH_23(F, name), F(name, 23)
#define EACH_25(F, name) EACH_24(F, name), F(name, 24)
#define EACH_26(F, name) EACH_25(F, name), F(name, 25)
#define EACH_27(F, name) EACH_26(F, name), F(name, 26)
#define EACH_28(F, name) EACH_27(F, name), F(name, 27)
#define EACH_29(F, name) EACH_28(F, name), F(name, 28)
#define EACH_30(F, name) EACH_29(F, name), F(name, 29)
#define EACH_31(F, name) EACH_30(F, name), F(name, 30)
#define EACH_32(F, name) EACH_31(F, name), F(name, 31)
