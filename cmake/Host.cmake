# The compiler's flags for each processor; src/support/host has the code.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  # GCC would note each function that passes a vector of two registers.
  add_compile_options(-fsigned-char -Wno-psabi)
else()
  set(host_vector_flags -mavx2 -mfma -mf16c -mbmi -mbmi2 -mlzcnt -mpopcnt)
  set(host_wide_vector_flags -mprefer-vector-width=512)
endif()
