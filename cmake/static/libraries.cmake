# What libxml2.a needs after it on the link line. Stand-ins take the place of ICU and iconv.
add_library(no_converters STATIC ${CMAKE_CURRENT_LIST_DIR}/no_icu.c
	${CMAKE_CURRENT_LIST_DIR}/no_iconv.c)
target_include_directories(no_converters SYSTEM PRIVATE ${GAVIAL_LIBRARIES}/usr/include)
find_library(LIBZ z REQUIRED)
find_library(LIBLZMA lzma REQUIRED)
target_link_libraries(PkgConfig::LIBXML2 INTERFACE no_converters ${LIBZ} ${LIBLZMA} m)

# This one must come before it.
target_sources(gatord PRIVATE ${CMAKE_CURRENT_LIST_DIR}/no_schemas.c)
