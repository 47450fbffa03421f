gavial_library(host)
target_link_libraries(host PUBLIC events protocol PkgConfig::JANSSON m)
target_link_libraries(host PUBLIC ${CMAKE_DL_LIBS})
# Only ncurses' libraries: its compiler flags would set feature macros that differ from the project's.
target_link_libraries(host PUBLIC ${NCURSESW_LINK_LIBRARIES})
target_include_directories(host SYSTEM PRIVATE ${NCURSESW_INCLUDE_DIRS})

set(page ${CMAKE_CURRENT_LIST_DIR}/commands/export/page)
gavial_embed(host page_head ${page}/head.html)
gavial_embed(host page_style ${page}/style.css)
gavial_embed(host page_body ${page}/body.html)
set(scripts text cells model formulas filter plot row charts strips
	tables histograms threads waits triggers flame address input main)
list(TRANSFORM scripts REPLACE ".+" "${page}/\\0.js")
gavial_embed(host page_script ${scripts})

gavial_program(gavial host)
