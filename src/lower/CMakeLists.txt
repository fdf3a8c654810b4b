softwarp_layer(lower USES ptx ir)
