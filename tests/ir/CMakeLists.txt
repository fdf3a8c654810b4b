softwarp_unit_tests(ir USES ir)
