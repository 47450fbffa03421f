# The programs of scripts/bench. Every test build compiles them, so that they cannot rot.
foreach(name floor datagrams simulate attributes)
	add_executable(bench_${name} ${name}.c)
	target_link_libraries(bench_${name} PRIVATE events protocol)
endforeach()
