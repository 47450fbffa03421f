# Script mode: turns INPUT, the macros of the target's headers, into the C file OUTPUT.

file(STRINGS ${INPUT} macros REGEX "^#define (__NR_|__ARM_NR_|E|SIG)")
list(SORT macros)
foreach(macro IN LISTS macros)
	if(macro MATCHES "^#define __NR_(syscalls|arch_specific_syscall) ")
		continue()
	elseif(macro MATCHES "^#define (__NR_|__ARM_NR_)([a-z0-9_]+) ")
		string(APPEND calls "\t{ ${CMAKE_MATCH_1}${CMAKE_MATCH_2}, \"${CMAKE_MATCH_2}\" },\n")
	elseif(macro MATCHES "^#define (E[A-Z0-9]+) ([0-9]+)$")
		string(APPEND errors "\t{ ${CMAKE_MATCH_2}, \"${CMAKE_MATCH_1}\" },\n")
	elseif(macro MATCHES "^#define (SIG[A-Z0-9]+) ([0-9]|[12][0-9]|3[01])$")
		string(APPEND signals "\t{ ${CMAKE_MATCH_2}, \"${CMAKE_MATCH_1}\" },\n")
	endif()
endforeach()
if(NOT calls OR NOT errors OR NOT signals)
	message(FATAL_ERROR "${INPUT} lacks the macros of system calls, errors or signals")
endif()

file(WRITE ${OUTPUT} "#include <sys/syscall.h>\n\n#include \"daemon/system/names/tables.h\"\n\n"
	"const struct named_number system_call_names[] = {\n${calls}\t{ 0, 0 }\n};\n"
	"const struct named_number error_names[] = {\n${errors}\t{ 0, 0 }\n};\n"
	"const struct named_number signal_names[] = {\n${signals}\t{ 0, 0 }\n};\n")
