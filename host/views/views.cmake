pkg_check_modules(NCURSESW REQUIRED ncursesw)
# Only its libraries: its compiler flags would set feature macros that differ from the project's.
target_link_libraries(host PUBLIC ${NCURSESW_LINK_LIBRARIES})
target_include_directories(host SYSTEM PRIVATE ${NCURSESW_INCLUDE_DIRS})

set(page ${CMAKE_CURRENT_LIST_DIR}/page)
gavial_embed(host page_head ${page}/head.html)
gavial_embed(host page_style ${page}/style.css)
gavial_embed(host page_body ${page}/body.html)
gavial_embed(host page_script
	${page}/text.js ${page}/model.js ${page}/plot.js ${page}/charts.js ${page}/tables.js
	${page}/main.js)
