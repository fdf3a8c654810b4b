softwarp_layer(ir USES support)
