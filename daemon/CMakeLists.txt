pkg_check_modules(LIBMICROHTTPD libmicrohttpd>=0.9.72)
option(GAVIAL_METRICS "Build gatord --metrics, which needs libmicrohttpd" ${LIBMICROHTTPD_FOUND})
find_path(ZYDIS_INCLUDE_DIR Zydis/Encoder.h) # new in version 4
find_library(ZYDIS_LIBRARY Zydis)
if(ZYDIS_INCLUDE_DIR AND ZYDIS_LIBRARY)
	set(ZYDIS_FOUND ON)
endif()
option(GAVIAL_ZYDIS "Time the functions of x86 programs, which needs Zydis" ${ZYDIS_FOUND})
check_c_source_compiles("#if !defined(__LP64__) || !defined(__x86_64__)
	#if !defined(__AARCH64EL__) && !(defined(__ARMEL__) && defined(__ARM_EABI__))
	#error
	#endif
	#endif
	int main(void) { return 0; }" SECCOMP_ARCHITECTURE)
option(GAVIAL_SECCOMP "Filter the system calls of gatord's sandboxes" ${SECCOMP_ARCHITECTURE})
include(${PROJECT_SOURCE_DIR}/cmake/bpf.cmake)

gavial_library(daemon)
target_link_libraries(daemon PUBLIC events protocol PkgConfig::LIBTRACEFS PkgConfig::LIBTRACEEVENT
	Threads::Threads)
set_property(SOURCE modes/common/daemon.c PROPERTY COMPILE_DEFINITIONS
	GAVIAL_INSTALL_BINDIR="${CMAKE_INSTALL_FULL_BINDIR}"
	GAVIAL_INSTALL_SBINDIR="${CMAKE_INSTALL_FULL_SBINDIR}")

# The "object" of this library is the list of the headers' macros, as the target's compiler has them.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/name_headers.c
	"#include <errno.h>\n#include <signal.h>\n#include <sys/syscall.h>\n")
add_library(name_macros OBJECT ${CMAKE_CURRENT_BINARY_DIR}/name_headers.c)
target_compile_options(name_macros PRIVATE -E -dM -w)
add_custom_command(OUTPUT name_tables.c
	COMMAND ${CMAKE_COMMAND} -DINPUT=$<TARGET_OBJECTS:name_macros> -DOUTPUT=name_tables.c
		-P ${PROJECT_SOURCE_DIR}/cmake/name_tables.cmake
	DEPENDS name_macros $<TARGET_OBJECTS:name_macros> ${PROJECT_SOURCE_DIR}/cmake/name_tables.cmake
	VERBATIM)
target_sources(daemon PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/name_tables.c)

gavial_declares(HAVE_TRACEFS_INSTANCE_ALLOC tracefs.h tracefs_instance_alloc)
if(NOT HAVE_TRACEFS_INSTANCE_ALLOC)
	set_property(SOURCE system/tracefs/instance.c APPEND PROPERTY COMPILE_DEFINITIONS OLD_LIBTRACEFS)
endif()

if(GAVIAL_METRICS)
	if(NOT LIBMICROHTTPD_FOUND)
		message(FATAL_ERROR "gatord --metrics needs libmicrohttpd 0.9.72 or later (Debian: "
			"libmicrohttpd-dev); -DGAVIAL_METRICS=OFF leaves it out")
	endif()
	# It is loaded on demand, so a package has to name it as a dependency itself.
	target_include_directories(daemon SYSTEM PRIVATE ${LIBMICROHTTPD_INCLUDE_DIRS})
	target_link_libraries(daemon PUBLIC ${CMAKE_DL_LIBS})
	set_property(SOURCE config/flags.c modes/metrics.c modes/server/server.c
		PROPERTY COMPILE_DEFINITIONS GAVIAL_METRICS)
else()
	set_property(SOURCE output/metrics/http.c output/metrics/library.c modes/metrics.c
		PROPERTY HEADER_FILE_ONLY ON)
endif()

if(GAVIAL_ZYDIS)
	if(NOT ZYDIS_FOUND)
		message(FATAL_ERROR "Timing x86 functions needs Zydis 4 (Debian: libzydis-dev); "
			"with -DGAVIAL_ZYDIS=OFF they are only counted")
	endif()
	set_property(SOURCE system/code/x86.c APPEND PROPERTY COMPILE_OPTIONS
		-DGAVIAL_ZYDIS -idirafter${ZYDIS_INCLUDE_DIR})
	target_link_libraries(daemon PUBLIC ${ZYDIS_LIBRARY})
endif()

if(GAVIAL_SECCOMP)
	if(NOT SECCOMP_ARCHITECTURE)
		message(FATAL_ERROR "The seccomp filter is for x86-64 and little-endian Arm; "
			"-DGAVIAL_SECCOMP=OFF leaves it out")
	endif()
	set_property(SOURCE system/process/syscall_filter.c PROPERTY COMPILE_DEFINITIONS GAVIAL_SECCOMP)
endif()

gavial_bpf_programs(daemon sources/bpf)
if(GAVIAL_BPF)
	set_property(SOURCE sources/bpf/no_loader.c PROPERTY HEADER_FILE_ONLY ON)
	target_link_libraries(daemon PUBLIC PkgConfig::LIBBPF)
	if(GAVIAL_STATIC)
		target_link_libraries(daemon PUBLIC ${LIBBPF_STATIC_LDFLAGS})
	endif()
else()
	set_property(SOURCE sources/bpf/loader.c PROPERTY HEADER_FILE_ONLY ON)
endif()

if(GAVIAL_STATIC)
	set_property(SOURCE system/probes/user_function.c APPEND PROPERTY COMPILE_DEFINITIONS GAVIAL_STATIC)
else()
	target_link_libraries(daemon PUBLIC ${CMAKE_DL_LIBS})
endif()

foreach(option BPF DEMANGLE METRICS SECCOMP ZYDIS)
	string(TOLOWER ${option} name)
	if(GAVIAL_${option})
		string(APPEND build_options " +${name}")
	else()
		string(APPEND build_options " -${name}")
	endif()
endforeach()
set_property(SOURCE config/help.c APPEND PROPERTY COMPILE_DEFINITIONS BUILD_OPTIONS="${build_options}")

gavial_program(gatord daemon)
