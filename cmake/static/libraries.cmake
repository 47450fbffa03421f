# What libxml2.a needs after it on the link line. no_icu.c takes the place of ICU.
add_library(no_icu STATIC ${CMAKE_CURRENT_LIST_DIR}/no_icu.c)
target_include_directories(no_icu SYSTEM PRIVATE ${GAVIAL_LIBRARIES}/usr/include)
find_library(LIBZ z REQUIRED)
find_library(LIBLZMA lzma REQUIRED)
target_link_libraries(PkgConfig::LIBXML2 INTERFACE no_icu ${LIBZ} ${LIBLZMA} m)
