gavial_library(support)
target_link_libraries(support PUBLIC PkgConfig::LIBXML2)
