softwarp_layer(interp USES exec)
