# The option GAVIAL_BPF, and how the programs that run in the kernel are built.
pkg_check_modules(LIBBPF QUIET IMPORTED_TARGET libbpf>=1.0)
find_program(GAVIAL_CLANG clang DOC "The compiler of the BPF programs")
if(LIBBPF_FOUND AND GAVIAL_CLANG)
	set(BPF_TOOLS_FOUND ON)
endif()
option(GAVIAL_BPF "Collect with BPF programs, which needs clang and libbpf" ${BPF_TOOLS_FOUND})
if(GAVIAL_BPF AND NOT BPF_TOOLS_FOUND)
	message(FATAL_ERROR "The BPF programs need clang, and libbpf 1.0 or later (Debian: clang, "
		"libbpf-dev); with -DGAVIAL_BPF=OFF every event goes through a ring")
endif()

# Embeds each NAME.bpf.c under `folder` in `target`, as NAME_bpf. Without the option that is empty.
function(gavial_bpf_programs target folder)
	file(GLOB_RECURSE programs CONFIGURE_DEPENDS ${folder}/*.bpf.c)
	file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${folder}/*.h)
	if(GAVIAL_BPF)
		# A program depends on the target's byte order, and on nothing else of it.
		include(TestBigEndian)
		test_big_endian(GAVIAL_BIG_ENDIAN)
		set(flags -target bpfel)
		if(GAVIAL_BIG_ENDIAN)
			set(flags -target bpfeb)
		endif()
		list(APPEND flags -mcpu=v3 -O2 -g -std=gnu11 -ffreestanding -fno-stack-protector -Wall
			-Wextra -Wconversion -Wshadow -I${PROJECT_SOURCE_DIR}
			-ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -fdebug-compilation-dir=.)
		foreach(include IN LISTS LIBBPF_INCLUDE_DIRS CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES)
			list(APPEND flags -idirafter${include})
		endforeach()
		if(GAVIAL_WERROR)
			list(APPEND flags -Werror)
		endif()
	endif()

	foreach(program IN LISTS programs)
		get_filename_component(name ${program} NAME_WE)
		set(object "")
		if(GAVIAL_BPF)
			set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
			add_custom_command(OUTPUT ${object}
				COMMAND ${GAVIAL_CLANG} ${flags} -c ${program} -o ${object}
				DEPENDS ${program} ${headers} VERBATIM)
		endif()
		gavial_embed(${target} ${name}_bpf ${object})
	endforeach()
endfunction()
