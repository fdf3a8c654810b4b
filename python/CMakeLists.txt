# `softwarp run` puts lib/softwarp/python on PYTHONPATH, so its hooks and the package need no wheel.
file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/python SYMBOLIC)
install(DIRECTORY ./ DESTINATION lib/softwarp/python FILES_MATCHING PATTERN *.py PATTERN py.typed
        PATTERN *.cpp PATTERN *.hpp PATTERN __pycache__ EXCLUDE)
