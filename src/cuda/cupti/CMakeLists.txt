add_library(softwarp_cupti MODULE refusals.cpp)
target_link_options(softwarp_cupti PRIVATE LINKER:--as-needed)
install(TARGETS softwarp_cupti LIBRARY DESTINATION lib/softwarp)
