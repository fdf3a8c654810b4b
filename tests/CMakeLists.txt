find_package(GTest REQUIRED)

file(GLOB groups CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(group ${groups})
  cmake_path(GET group PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
