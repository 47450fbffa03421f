option(GAVIAL_METRICS "Build gatord --metrics, which needs libmicrohttpd" ON)

gavial_library(daemon)
target_link_libraries(daemon PUBLIC events protocol PkgConfig::LIBTRACEFS Threads::Threads)
set_property(SOURCE daemon.c PROPERTY COMPILE_DEFINITIONS
	GAVIAL_INSTALL_BINDIR="${CMAKE_INSTALL_FULL_BINDIR}"
	GAVIAL_INSTALL_SBINDIR="${CMAKE_INSTALL_FULL_SBINDIR}")

if(GAVIAL_METRICS)
	pkg_check_modules(LIBMICROHTTPD libmicrohttpd)
	if(NOT LIBMICROHTTPD_FOUND)
		message(FATAL_ERROR "libmicrohttpd was not found: install libmicrohttpd-dev, "
			"or configure with -DGAVIAL_METRICS=OFF")
	endif()
	# It is loaded on demand, so a package has to name it as a dependency itself.
	target_include_directories(daemon SYSTEM PRIVATE ${LIBMICROHTTPD_INCLUDE_DIRS})
	target_link_libraries(daemon PUBLIC ${CMAKE_DL_LIBS})
	set_property(SOURCE cli/flags.c metrics/metrics.c server/server.c
		PROPERTY COMPILE_DEFINITIONS GAVIAL_METRICS)
else()
	set_property(SOURCE metrics/http.c metrics/library.c metrics/metrics.c
		PROPERTY HEADER_FILE_ONLY ON)
endif()

gavial_program(gatord daemon)
