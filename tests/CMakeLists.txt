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

add_executable(stale faults/stale.c)
add_library(faults SHARED faults/faults.c)
target_compile_options(faults PRIVATE -fno-sanitize=all -fno-builtin)
target_link_options(faults PRIVATE -fno-sanitize=all)
target_link_libraries(faults PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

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

# ctest hides what a passing file has skipped. This puts it in the list of tests that did not run.
add_test(NAME comparisons_with_arms_recordings COMMAND sh -c
	[[test -d "${GAVIAL_SAMPLES:-$0}/reference-captures" || exit 77]] ${PROJECT_SOURCE_DIR}/../shared)
set_tests_properties(comparisons_with_arms_recordings PROPERTIES LABELS system SKIP_RETURN_CODE 77)

option(GAVIAL_GUESTS "Register the guest tests, which download kernels" OFF)
if(GAVIAL_GUESTS)
	gavial_pytest(guests guest 10800 guest -rfE)
endif()
