softwarp_unit_tests(lower USES lower LIBRARIES fmt::fmt)
