softwarp_layer(ptx USES support)
