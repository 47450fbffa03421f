add_subdirectory(unit)
add_subdirectory(fuzz)

# tests/loads/NAME.c is the program tests/NAME. A sanitizer would only slow a load down.
file(GLOB loads CONFIGURE_DEPENDS loads/*.c)
foreach(source IN LISTS loads)
	get_filename_component(name ${source} NAME_WE)
	add_executable(${name} ${source})
	target_compile_options(${name} PRIVATE -O2 -fno-omit-frame-pointer -fno-sanitize=all)
	target_link_options(${name} PRIVATE -fno-sanitize=all)
	target_link_libraries(${name} PRIVATE Threads::Threads)
endforeach()

# The distribution's interpreter is the one that has the distribution's pytest.
find_program(GAVIAL_PYTHON python3 HINTS /usr/bin)

function(gavial_pytest name label timeout)
	add_test(NAME ${name} COMMAND ${GAVIAL_PYTHON} -B -m pytest -q ${ARGN}
		WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
	set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT ${timeout}
		ENVIRONMENT "GAVIAL_BUILD=${PROJECT_BINARY_DIR};GAVIAL_SANITIZE=${GAVIAL_SANITIZE}")
endfunction()

file(GLOB system_tests CONFIGURE_DEPENDS system/test_*.py)
foreach(source IN LISTS system_tests)
	get_filename_component(name ${source} NAME_WE)
	string(REGEX REPLACE "^test_" "system_" name ${name})
	gavial_pytest(${name} system 900 ${source})
endforeach()

option(GAVIAL_GUESTS "Register the guest tests, which download kernels" OFF)
if(GAVIAL_GUESTS)
	foreach(guest arm64-6.1 arm64-6.12 armhf-6.1 amd64-6.1)
		gavial_pytest(guest_${guest} guest 2400 guest --guest ${guest})
	endforeach()
endif()
