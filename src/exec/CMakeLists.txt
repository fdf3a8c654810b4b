softwarp_layer(exec USES ir)
