# Where the library that --heap preloads is installed.
include(GNUInstallDirs)

set(own_library_folder ${CMAKE_INSTALL_LIBDIR}/memrec)
file(RELATIVE_PATH folder_from_commands ${CMAKE_INSTALL_FULL_BINDIR}
  ${CMAKE_INSTALL_FULL_LIBDIR}/memrec)
set_source_files_properties(${PROJECT_SOURCE_DIR}/util/own_library.c PROPERTIES COMPILE_DEFINITIONS
  "OWN_LIBRARY_FOLDER=\"${folder_from_commands}\"")
