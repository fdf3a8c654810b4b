find_package(nlohmann_json REQUIRED)

softwarp_layer(profile USES interp lower LIBRARIES nlohmann_json::nlohmann_json)
# Unoptimised, the JSON library compiles in a fraction of the time.
set_source_files_properties(json.cpp PROPERTIES COMPILE_OPTIONS -O0)
