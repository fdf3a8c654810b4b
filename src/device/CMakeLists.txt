softwarp_layer(device USES image lower interp jit check profile debug)
target_link_libraries(softwarp_device PUBLIC cuda13_headers)
