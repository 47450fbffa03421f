cmake_minimum_required(VERSION 3.16)
project(gavial VERSION 0.2.0 LANGUAGES C
	DESCRIPTION "Linux capture daemon for Streamline, and its host tool")

option(GAVIAL_HOST "Build gavial, the host tool" ON)
option(GAVIAL_TESTS "Build the tests" OFF)
option(GAVIAL_WERROR "Treat warnings as errors" OFF)
set(GAVIAL_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
include(cmake/helpers.cmake)
include(cmake/libraries.cmake)
include(cmake/flags.cmake)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(GAVIAL_VERSION="${PROJECT_VERSION}")

add_subdirectory(support)
add_subdirectory(events)
add_subdirectory(protocol)
add_subdirectory(daemon)
if(GAVIAL_HOST)
	add_subdirectory(host)
endif()
include(cmake/packaging.cmake OPTIONAL)
if(GAVIAL_TESTS)
	enable_testing()
	add_subdirectory(tests)
	add_subdirectory(tests/bench)
endif()
