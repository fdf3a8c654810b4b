find_library(MPFR mpfr REQUIRED)

softwarp_unit_tests(precision USES driver support LIBRARIES ${MPFR})
set_tests_properties(precision PROPERTIES ENVIRONMENT "SOFTWARP_ENGINE=interp;GTEST_FILTER=-PrecisionOption.*")

add_test(NAME precision.jit COMMAND softwarp run --engine jit --cache off -- $<TARGET_FILE:precision_tests>
                                    --gtest_brief=1 --gtest_filter=Vf32.*:Approx.*)
add_test(NAME precision.option COMMAND softwarp run --precision bf16 --kernel net::layer<*> --
                                       $<TARGET_FILE:precision_tests> --gtest_brief=1 --gtest_filter=PrecisionOption.*)
