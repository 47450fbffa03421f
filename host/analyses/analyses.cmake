pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET libelf)
target_link_libraries(host PUBLIC PkgConfig::LIBELF ${CMAKE_DL_LIBS})
