softwarp_unit_tests(device USES device)
