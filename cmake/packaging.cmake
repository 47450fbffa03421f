# What `cmake --install` installs, and how `cpack -G DEB` splits it into two packages.
if(GAVIAL_STATIC)
	include(${CMAKE_CURRENT_LIST_DIR}/static/libraries.cmake)
endif()

set(packaging ${PROJECT_SOURCE_DIR}/packaging)
set(docs ${CMAKE_INSTALL_DATAROOTDIR}/doc)
set(completions ${CMAKE_INSTALL_DATAROOTDIR}/bash-completion/completions)
set(GAVIAL_SYSTEMD_UNIT_DIR lib/systemd/system CACHE STRING "Where gatord.service is installed")

install(TARGETS gatord COMPONENT gatord)
install(FILES docs/man/gatord.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8 COMPONENT gatord)
install(FILES docs/man/gatord-events.5 DESTINATION ${CMAKE_INSTALL_MANDIR}/man5 COMPONENT gatord)
install(FILES ${packaging}/gatord.service DESTINATION ${GAVIAL_SYSTEMD_UNIT_DIR} COMPONENT gatord)
install(FILES completion/gatord DESTINATION ${completions} COMPONENT gatord)
install(DIRECTORY examples DESTINATION ${docs}/gatord COMPONENT gatord)
install(FILES ${packaging}/gatord.default DESTINATION ${docs}/gatord/examples COMPONENT gatord)
install(PROGRAMS ${packaging}/gatord.init DESTINATION ${docs}/gatord/examples COMPONENT gatord)
set(CPACK_COMPONENTS_ALL gatord)

if(GAVIAL_HOST)
	install(TARGETS gavial COMPONENT gavial)
	install(FILES docs/man/gavial.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT gavial)
	install(FILES completion/gavial DESTINATION ${completions} COMPONENT gavial)
	install(FILES README.md DESTINATION ${docs}/gavial COMPONENT gavial)
	install(DIRECTORY docs DESTINATION ${docs}/gavial COMPONENT gavial PATTERN man EXCLUDE)
	list(APPEND CPACK_COMPONENTS_ALL gavial)
endif()

set(CPACK_PACKAGE_CONTACT "The Gavial project <maintainers@gavial.invalid>"
	CACHE STRING "The packages' Maintainer field")
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR TXZ)
set(CPACK_SOURCE_IGNORE_FILES "/[.]git/" "^${PROJECT_SOURCE_DIR}/build[^/]*/" "/__pycache__/")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${packaging}/debian/stage.cmake)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION OFF)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "")

set(CPACK_DEBIAN_GATORD_PACKAGE_NAME gatord)
set(CPACK_DEBIAN_GATORD_PACKAGE_DEPENDS "init-system-helpers (>= 1.52)")
if(GAVIAL_METRICS)
	# Loaded on demand, so dpkg-shlibdeps cannot see it.
	string(APPEND CPACK_DEBIAN_GATORD_PACKAGE_DEPENDS ", libmicrohttpd12t64 | libmicrohttpd12")
endif()
set(CPACK_DEBIAN_GATORD_PACKAGE_CONTROL_EXTRA ${packaging}/debian/conffiles
	${packaging}/debian/postinst ${packaging}/debian/prerm ${packaging}/debian/postrm)
set(CPACK_DEBIAN_GATORD_DESCRIPTION "capture daemon for kernel tracepoints and counters
Gavial's gatord turns tracepoints, probes and system counters into per-CPU
values on the target, and serves them to Streamline, gavial or Prometheus.
The service listens on loopback only until it is configured.")

set(CPACK_DEBIAN_GAVIAL_PACKAGE_NAME gavial)
set(CPACK_DEBIAN_GAVIAL_PACKAGE_RECOMMENDS "gatord (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_GAVIAL_PACKAGE_SUGGESTS "openssh-client, libdebuginfod1t64 | libdebuginfod1")
set(CPACK_DEBIAN_GAVIAL_DESCRIPTION "host tool that records and shows gatord's captures
It records from a local or remote gatord, prints totals, durations and
profiles, shows counters live, and exports captures to HTML, Perfetto, CSV
and JSON.")

include(CPack)
