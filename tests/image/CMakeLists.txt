softwarp_unit_tests(image USES image LIBRARIES ${SOFTWARP_ZSTD} ${SOFTWARP_LZ4})
set_target_properties(image_tests PROPERTIES UNITY_BUILD ON)
