softwarp_unit_tests(jit USES jit)
