gavial_library(daemon)
target_link_libraries(daemon PUBLIC events protocol PkgConfig::LIBTRACEFS Threads::Threads)
set_source_files_properties(daemon.c PROPERTIES COMPILE_DEFINITIONS
	"GAVIAL_INSTALL_BINDIR=\"${CMAKE_INSTALL_FULL_BINDIR}\";GAVIAL_INSTALL_SBINDIR=\"${CMAKE_INSTALL_FULL_SBINDIR}\"")
gavial_program(gatord daemon)
