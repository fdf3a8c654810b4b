softwarp_layer(device USES image lower interp jit check profile)
target_link_libraries(softwarp_device PUBLIC cuda13_headers)
