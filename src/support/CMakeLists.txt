softwarp_layer(support)
target_link_libraries(softwarp_support PUBLIC fmt::fmt Threads::Threads)
