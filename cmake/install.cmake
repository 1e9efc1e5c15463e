# `cmake --install`, the .deb of `cpack`, and the self-contained archive of the `tarball` target.
include(GNUInstallDirs)
set(packaging ${PROJECT_SOURCE_DIR}/packaging)

install(TARGETS memrec memrep)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs/ TYPE DOC)
foreach(command memrec memrep)
  install(FILES ${packaging}/completion.bash RENAME ${command}
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()
set(MEMREC_ZSH_FOLDER zsh/site-functions CACHE STRING "Where zsh looks for completions, under share/")
install(FILES ${packaging}/completion.zsh RENAME _memrec
  DESTINATION ${CMAKE_INSTALL_DATADIR}/${MEMREC_ZSH_FOLDER})

function(add_man_page command summary)
  set(source ${PROJECT_SOURCE_DIR}/docs/reference/${command}.md)
  add_custom_command(OUTPUT ${command}.1 DEPENDS ${source} ${packaging}/make-man-page
    COMMAND ${packaging}/make-man-page ${source} ${summary} ${command}.1 VERBATIM)
  add_custom_target(${command}-man ALL DEPENDS ${command}.1)
  install(FILES ${PROJECT_BINARY_DIR}/${command}.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endfunction()

find_program(LOWDOWN lowdown)
if(LOWDOWN)
  add_man_page(memrec "sample a program's loads and stores into an SQLite file")
  add_man_page(memrep "report which code waits for which data")
else()
  message(STATUS "No man pages: they need lowdown")
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The memrec authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "memory-access profiler")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Samples loads and stores into SQLite, with or without a PMU.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libcapstone4 | libcapstone5")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS sqlite3)
set(CPACK_STRIP_FILES ON)
include(CPack)

if(NOT MEMREC_SANITIZE)
  add_executable(launcher EXCLUDE_FROM_ALL ${packaging}/launcher.c)
  target_link_options(launcher PRIVATE -static -s)
  set(library_folders ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES})
  # A cross-compiler has a C library of its own, which is not the one to ship.
  list(FILTER library_folders INCLUDE REGEX "^${CMAKE_SYSROOT}/")
  list(JOIN library_folders ":" library_folders)
  find_library(CAPSTONE_LIBRARY capstone REQUIRED)
  add_custom_target(tarball VERBATIM COMMAND ${CMAKE_COMMAND} -Wno-dev -DBUILD=${PROJECT_BINARY_DIR}
    -DNAME=memrec-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR} -DOBJDUMP=${CMAKE_OBJDUMP}
    -DLAUNCHER=$<TARGET_FILE:launcher> -DLIBRARY_FOLDERS=${library_folders}
    -DCAPSTONE=${CAPSTONE_LIBRARY}
    -P ${packaging}/tarball.cmake)
  add_dependencies(tarball memrec memrep launcher)
endif()
