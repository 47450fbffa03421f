pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

gavial_library(host)
target_link_libraries(host PUBLIC events protocol PkgConfig::JANSSON m)
include(analyses/analyses.cmake OPTIONAL)
include(views/views.cmake OPTIONAL)
gavial_program(gavial host)
