# Run by cpack on the staged files. It adds what Debian's policy asks for, and the files under /etc,
# which a plain `cmake --install` leaves to the administrator.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
	return()
endif()
get_filename_component(packaging ${CMAKE_CURRENT_LIST_DIR} DIRECTORY)
string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)

function(run)
	execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

set(etc ${CPACK_TEMPORARY_DIRECTORY}/gatord/etc)
file(MAKE_DIRECTORY ${etc}/gatord/events.d)
configure_file(${packaging}/gatord.default ${etc}/default/gatord COPYONLY)

foreach(package IN LISTS CPACK_COMPONENTS_ALL)
	set(root ${CPACK_TEMPORARY_DIRECTORY}/${package})
	set(doc ${root}/usr/share/doc/${package})
	configure_file(${packaging}/../LICENSE ${doc}/copyright COPYONLY)
	file(WRITE ${doc}/changelog "gavial (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium\n\n"
		"  * Built from Gavial ${CPACK_PACKAGE_VERSION}.\n\n"
		" -- ${CPACK_PACKAGE_CONTACT}  ${date}\n")
	file(GLOB_RECURSE pages ${root}/usr/share/man/*)
	run(gzip -9n ${doc}/changelog ${pages})
	run(chmod -R u+rwX,go=rX ${root})
endforeach()
