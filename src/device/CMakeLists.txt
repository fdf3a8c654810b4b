softwarp_layer(device USES image lower interp jit)
target_link_libraries(softwarp_device PUBLIC cuda13_headers)
