# Makes the static library `name` from every C file under the current folder but main.c and
# the BPF programs.
function(gavial_library name)
	file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
	list(FILTER sources EXCLUDE REGEX "(/main|\\.bpf)\\.c$")
	add_library(${name} STATIC ${sources})
endfunction()

# Makes the program `name` from the current folder's main.c, at the top of the build folder.
function(gavial_program name library)
	file(GLOB main CONFIGURE_DEPENDS main.c)
	if(main)
		add_executable(${name} ${main})
		target_link_libraries(${name} PRIVATE ${library})
		set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
	endif()
endfunction()

# Compiles files into `target`, joined in order, as the NUL-terminated `const char symbol[]`.
# `const unsigned symbol_bytes` is their length.
function(gavial_embed target symbol)
	set(output ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
	add_custom_command(OUTPUT ${output}
		COMMAND ${CMAKE_COMMAND} -DSYMBOL=${symbol} -DOUTPUT=${output} "-DINPUTS=${ARGN}"
			-P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
		DEPENDS ${ARGN} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
		WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
		VERBATIM)
	target_sources(${target} PRIVATE ${output})
endfunction()
