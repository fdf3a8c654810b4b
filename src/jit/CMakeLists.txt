softwarp_layer(jit USES exec)
