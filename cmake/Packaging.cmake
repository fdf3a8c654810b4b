# What is installed beside the drop-in libraries, which install themselves into lib/softwarp. The command finds them
# from its own path, so the tree can be moved.
install(TARGETS softwarp RUNTIME DESTINATION bin)
install(FILES src/cli/shared-runtime.cmake DESTINATION lib/softwarp)
install(DIRECTORY docs/ DESTINATION share/doc/softwarp)
install(DIRECTORY editors DESTINATION share/softwarp USE_SOURCE_PERMISSIONS)
install(FILES README.md LICENSE DESTINATION share/doc/softwarp OPTIONAL)

# Installs what the command prints for these arguments as share/PATH.
function(softwarp_install_output path)
  set(output ${PROJECT_BINARY_DIR}/share/${path})
  cmake_path(GET path PARENT_PATH folder)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/${folder})
  add_custom_command(OUTPUT ${output} COMMAND softwarp ${ARGN} > ${output} DEPENDS softwarp VERBATIM)
  target_sources(descriptions PRIVATE ${output})
  install(FILES ${output} DESTINATION share/${folder})
endfunction()

add_custom_target(descriptions ALL)
softwarp_install_output(man/man1/softwarp.1 manual)
softwarp_install_output(bash-completion/completions/softwarp completion bash)
softwarp_install_output(fish/vendor_completions.d/softwarp.fish completion fish)

# Installs the notice of a library whose code is inside ours, from the first of the system's packages that has one.
function(softwarp_install_notice name)
  list(TRANSFORM ARGN PREPEND doc/ OUTPUT_VARIABLE debian)
  list(TRANSFORM ARGN PREPEND licenses/ OUTPUT_VARIABLE others)
  find_file(SOFTWARP_NOTICE_${name} NAMES copyright LICENSE LICENSE.TXT LICENSE.MIT LICENSE.rst
            PATHS /usr/share PATH_SUFFIXES ${debian} ${others} NO_DEFAULT_PATH)
  if(SOFTWARP_NOTICE_${name})
    file(REAL_PATH ${SOFTWARP_NOTICE_${name}} notice)
    install(FILES ${notice} DESTINATION share/doc/softwarp/notices RENAME ${name})
  else()
    install(CODE "message(WARNING \"The licence of ${name} was not found; set SOFTWARP_NOTICE_${name} to its file\")")
  endif()
endfunction()

softwarp_install_notice(LLVM llvm-19-dev llvm-20-dev llvm-21-dev llvm)
softwarp_install_notice(CLI11 libcli11-dev cli11)
softwarp_install_notice(fmt libfmt-dev fmt)
softwarp_install_notice(xxHash libxxhash-dev xxhash)
softwarp_install_notice(nlohmann-json nlohmann-json3-dev nlohmann-json)
softwarp_install_notice(KISS-FFT libkissfft-dev kissfft)
softwarp_install_notice(Boost libboost1.74-dev libboost1.83-dev libboost-dev boost)
# The parameters of MTGP32 come with cuRAND's headers, under their authors' own terms.
file(READ ${SOFTWARP_CURAND_INCLUDE}/curand_mtgp32dc_p_11213.h text LIMIT 8192)
string(REGEX MATCH " \\* Copyright \\(c\\) 2009.*SUCH DAMAGE\\." text "${text}")
file(WRITE ${PROJECT_BINARY_DIR}/share/MTGP "${text}\n")
install(FILES ${PROJECT_BINARY_DIR}/share/MTGP DESTINATION share/doc/softwarp/notices)
# Debian's notice of LLVM refers to this one.
install(FILES /usr/share/common-licenses/Apache-2.0 DESTINATION share/doc/softwarp/notices OPTIONAL)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME softwarp)
set(CPACK_PACKAGE_CONTACT "The Softwarp project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "CUDA device made of the CPU")
set(CPACK_PACKAGE_DESCRIPTION "Runs CUDA programs and PTX with no GPU, behind drop-in libcuda, libcudart and maths libraries.")
set(CPACK_PACKAGE_FILE_NAME softwarp-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Opened when cuBLAS is first used, so the linker does not know of it.
set(CPACK_DEBIAN_PACKAGE_DEPENDS libopenblas0)
include(CPack)
