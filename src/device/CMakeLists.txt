softwarp_layer(device USES image lower interp jit)
