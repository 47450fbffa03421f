gavial_library(events)
target_link_libraries(events PUBLIC support PkgConfig::LIBTRACEEVENT Threads::Threads)
