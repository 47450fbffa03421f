gavial_library(daemon)
target_link_libraries(daemon PUBLIC events protocol PkgConfig::LIBTRACEFS Threads::Threads)
gavial_program(gatord daemon)
