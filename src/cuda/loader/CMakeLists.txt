# The loader gives it a libc of its own, before a sanitizer's runtime is there.
add_library(softwarp_loader MODULE redirect.cpp static_tls.cpp)
target_include_directories(softwarp_loader PRIVATE ${PROJECT_BINARY_DIR}/include/support)
target_compile_options(softwarp_loader PRIVATE -fno-exceptions -fno-sanitize=all)
target_link_options(softwarp_loader PRIVATE -fno-sanitize=all LINKER:--as-needed)
set_target_properties(softwarp_loader PROPERTIES LINKER_LANGUAGE C CXX_VISIBILITY_PRESET default)
install(TARGETS softwarp_loader LIBRARY DESTINATION lib/softwarp)
