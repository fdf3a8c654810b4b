add_library(softwarp_nvrtc SHARED keep_ptx.cpp)
target_link_libraries(softwarp_nvrtc PRIVATE ${CMAKE_DL_LIBS})
target_link_options(softwarp_nvrtc PRIVATE LINKER:--as-needed,-Bsymbolic)
set_target_properties(softwarp_nvrtc PROPERTIES VISIBILITY_INLINES_HIDDEN ON)
install(TARGETS softwarp_nvrtc LIBRARY DESTINATION lib/softwarp)

# Their files are not named for their sonames, so that a search for NVRTC never finds them.
foreach(major 12 13)
  set(target softwarp_nvrtc${major})
  set(soname libnvrtc.so.${major})
  file(CONFIGURE OUTPUT ${target}.map CONTENT "${soname} { global: nvrtc*; local: *; };\n")
  add_library(${target} MODULE forward.cpp)
  target_compile_definitions(${target} PRIVATE SOFTWARP_SONAME="${soname}")
  target_link_libraries(${target} PRIVATE softwarp_nvrtc ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE LINKER:--no-as-needed,-soname,${soname}
                      LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${target} LIBRARY DESTINATION lib/softwarp)
endforeach()
