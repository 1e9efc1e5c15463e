# Where the commands' own libraries go, and the importer that memrep loads for a perf.data file.
include(GNUInstallDirs)

set(own_library_folder ${CMAKE_INSTALL_LIBDIR}/memrec)
file(RELATIVE_PATH folder_from_commands ${CMAKE_INSTALL_FULL_BINDIR}
  ${CMAKE_INSTALL_FULL_LIBDIR}/memrec)
set_source_files_properties(${PROJECT_SOURCE_DIR}/util/own_library.c PROPERTIES COMPILE_DEFINITIONS
  "OWN_LIBRARY_FOLDER=\"${folder_from_commands}\"")

add_library(memrep-import MODULE ${PROJECT_SOURCE_DIR}/record/importer.c)
target_link_libraries(memrep-import PRIVATE record)
target_link_options(memrep-import PRIVATE LINKER:--exclude-libs,ALL)
add_dependencies(memrep memrep-import)
install(TARGETS memrep-import LIBRARY DESTINATION ${own_library_folder})
