# Run by the `tarball` target: installs into a folder, bundles the loader and libraries, and packs it.
set(top ${BUILD}/tarball/${NAME})
file(REMOVE_RECURSE ${BUILD}/tarball)
execute_process(COMMAND ${CMAKE_COMMAND} --install ${BUILD} --prefix ${top} --strip
  OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)

set(CMAKE_GET_RUNTIME_DEPENDENCIES_PLATFORM linux+elf)
set(CMAKE_GET_RUNTIME_DEPENDENCIES_TOOL objdump)
set(CMAKE_GET_RUNTIME_DEPENDENCIES_COMMAND ${OBJDUMP})
string(REPLACE ":" ";" folders ${LIBRARY_FOLDERS})
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${top}/bin/memrec ${top}/bin/memrep
  DIRECTORIES ${folders} RESOLVED_DEPENDENCIES_VAR libraries)

# It is loaded by name, only when Arm or POWER code is disassembled.
file(REAL_PATH ${CAPSTONE} capstone)
string(REGEX REPLACE "(\\.so\\.[0-9]+).*" "\\1" capstone ${capstone})
list(APPEND libraries ${capstone})

file(MAKE_DIRECTORY ${top}/lib ${top}/libexec)
foreach(library ${libraries})
  get_filename_component(name ${library} NAME)
  # scripts/package puts a newer elfutils there, where the system's cannot read every form of DWARF.
  if(EXISTS ${BUILD}/newer/${name})
    set(library ${BUILD}/newer/${name})
  endif()
  file(REAL_PATH ${library} file)
  if(name MATCHES "^ld(64|-linux)")
    set(loader ${file})
  else()
    configure_file(${file} ${top}/lib/${name} COPYONLY)
  endif()
endforeach()
foreach(command memrec memrep)
  file(RENAME ${top}/bin/${command} ${top}/lib/${command}.bin)
  configure_file(${loader} ${top}/libexec/${command} COPYONLY)
  configure_file(${LAUNCHER} ${top}/bin/${command} COPYONLY)
endforeach()
configure_file(${CMAKE_CURRENT_LIST_DIR}/BUNDLED.md ${top}/BUNDLED.md COPYONLY)

execute_process(COMMAND tar --create --gzip --owner=0 --group=0 --file ${BUILD}/${NAME}.tar.gz ${NAME}
  WORKING_DIRECTORY ${BUILD}/tarball COMMAND_ERROR_IS_FATAL ANY)
