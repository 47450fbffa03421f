gavial_library(support)
target_link_libraries(support PUBLIC PkgConfig::LIBXML2)

find_path(LIBIBERTY_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty)
find_library(LIBIBERTY_LIBRARY iberty)
if(LIBIBERTY_INCLUDE_DIR AND LIBIBERTY_LIBRARY)
	set(LIBIBERTY_FOUND ON)
endif()
option(GAVIAL_DEMANGLE "Read the names of C++ and Rust functions, which needs libiberty"
	${LIBIBERTY_FOUND})
if(GAVIAL_DEMANGLE)
	if(NOT LIBIBERTY_FOUND)
		message(FATAL_ERROR "C++ and Rust names need libiberty (Debian: libiberty-dev); "
			"-DGAVIAL_DEMANGLE=OFF leaves them out")
	endif()
	set_property(SOURCE elf/symbol_name.c APPEND PROPERTY COMPILE_OPTIONS
		-DGAVIAL_DEMANGLE -idirafter${LIBIBERTY_INCLUDE_DIR})
	target_link_libraries(support PUBLIC ${LIBIBERTY_LIBRARY})
endif()
