softwarp_layer(image USES support)
