gavial_library(events)
target_link_libraries(events PUBLIC support Threads::Threads)

foreach(name system ftrace analysis levels kernel capture)
	gavial_embed(events catalogue_${name}_xml ${CMAKE_CURRENT_SOURCE_DIR}/catalogue/${name}.xml)
endforeach()
