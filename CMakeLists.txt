cmake_minimum_required(VERSION 3.20)
project(memrec VERSION 0.2.0 LANGUAGES C)

option(MEMREC_TESTS "Build the tests (needs cmocka and pytest)" OFF)
option(MEMREC_WERROR "Treat warnings as errors" OFF)
option(MEMREC_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE MEMREC_VERSION="${PROJECT_VERSION}"
  GLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_68 GLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_68)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat
  -Wformat-security -Wvla $<$<BOOL:${MEMREC_WERROR}>:-Werror>)
add_link_options(LINKER:--as-needed)
if(MEMREC_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
include_directories(${PROJECT_SOURCE_DIR})

include(cmake/libraries.cmake)
include(cmake/layers.cmake)

add_layer(util PkgConfig::GLIB Threads::Threads m)
add_layer(schema util PkgConfig::SQLITE)
add_layer(arch schema ${ZYDIS_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(arch SYSTEM PRIVATE ${CAPSTONE_INCLUDE_DIR})
add_layer(record arch PkgConfig::DW PkgConfig::ZSTD PkgConfig::JANSSON PkgConfig::TRACEEVENT
  ${IBERTY_LIBRARY})
add_layer(analyze arch PkgConfig::JANSSON PkgConfig::NCURSES)

include(cmake/probe.cmake)
include(cmake/html.cmake)
include(cmake/pprof.cmake)

embed_file(schema schema_tables_sql ${PROJECT_SOURCE_DIR}/schema/tables.sql)
embed_file(schema format1_tables_sql ${PROJECT_SOURCE_DIR}/schema/format1.sql)
embed_file(schema schema_views_sql ${PROJECT_SOURCE_DIR}/schema/views.sql)
embed_file(schema schema_flat_sql ${PROJECT_SOURCE_DIR}/schema/flat.sql)
embed_file(record power10_events_json ${PROJECT_SOURCE_DIR}/record/sources/events/power10.json)

add_command(memrec record/main.c record)
add_command(memrep analyze/main.c analyze record)
include(cmake/own_libraries.cmake)
include(cmake/heap.cmake)
include(cmake/install.cmake)

if(MEMREC_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
