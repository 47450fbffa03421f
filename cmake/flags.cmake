# The compiler's and linker's flags. Ours come before the user's, so that the user's prevail.
include(CheckCSourceCompiles)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND NOT CMAKE_C_FLAGS MATCHES "(^| )-O")
	set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

# Sets `result` if the build is optimised, and neither the user nor the compiler has a choice of
# _FORTIFY_SOURCE. Flags may hide in a compiler's wrapper, so the compiler is asked.
function(gavial_may_fortify result)
	set(CMAKE_TRY_COMPILE_CONFIGURATION ${CMAKE_BUILD_TYPE})
	set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
	set(CMAKE_REQUIRED_QUIET ON)
	unset(${result} CACHE)
	if(NOT GAVIAL_SANITIZE AND NOT CMAKE_C_FLAGS MATCHES "_FORTIFY_SOURCE")
		check_c_source_compiles("#if defined(_FORTIFY_SOURCE) || !defined(__OPTIMIZE__)
			#error
			#endif
			int unused;" ${result})
	endif()
endfunction()

gavial_may_fortify(GAVIAL_FORTIFY)
if(GAVIAL_FORTIFY)
	add_compile_definitions(_FORTIFY_SOURCE=2)
endif()

# No time_t or off_t passes to or from a library, so each may have been built with either width.
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 _TIME_BITS=64)

string(PREPEND CMAKE_C_FLAGS
	"-Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wmissing-prototypes -fstack-protector-strong ")
# musl gives a thread 128 KiB of stack unless the program's header asks for more.
string(PREPEND CMAKE_EXE_LINKER_FLAGS "-Wl,-z,relro,-z,now,-z,stack-size=2097152 ")

# gcc 10 doubts the sign of `condition ? 1 : 0`, and misses fields after a nested designator.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_LESS 11)
	string(PREPEND CMAKE_C_FLAGS "-Wno-sign-conversion -Wno-missing-field-initializers ")
endif()
if(GAVIAL_WERROR)
	add_compile_options(-Werror)
endif()
if(GAVIAL_SANITIZE)
	add_compile_options(-fsanitize=${GAVIAL_SANITIZE} -fno-sanitize-recover=all
		-fno-omit-frame-pointer)
	add_link_options(-fsanitize=${GAVIAL_SANITIZE})
endif()
