softwarp_unit_tests(ptx USES ptx LIBRARIES fmt::fmt)
