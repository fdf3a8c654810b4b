find_library(SOFTWARP_ZSTD zstd REQUIRED)
find_library(SOFTWARP_LZ4 lz4 REQUIRED)
softwarp_layer(image USES support LIBRARIES ${SOFTWARP_ZSTD} ${SOFTWARP_LZ4})
