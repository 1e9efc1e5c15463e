# add_layer(FOLDER LIBRARY...): a static library of the C files under FOLDER, apart from main.c and
# from the *.bpf.c and *.preload.c files, which run in the kernel and in the profiled program.
function(add_layer folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.c)
  list(FILTER sources EXCLUDE REGEX "(/main|\\.bpf|\\.preload)\\.c$")
  add_library(${folder} STATIC ${sources})
  set_target_properties(${folder} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_link_libraries(${folder} PUBLIC ${ARGN})
endfunction()

# add_command(NAME MAIN LAYER...): a command that users run.
function(add_command name main)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${main})
    add_executable(${name} ${main})
    target_link_libraries(${name} PRIVATE ${ARGN})
    install(TARGETS ${name})
  endif()
endfunction()

# embed_file(TARGET SYMBOL PATH): gives TARGET `const char SYMBOL[]`, the file's bytes and a NUL,
# and `const unsigned int SYMBOL_size`, which does not count the NUL.
function(embed_file target symbol path)
  set(stub ${PROJECT_BINARY_DIR}/embedded/${symbol}.c)
  set(script ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  add_custom_command(
    OUTPUT ${stub}
    COMMAND ${CMAKE_COMMAND} -Dsymbol=${symbol} -Dpath=${path} -Dstub=${stub} -P ${script}
    DEPENDS ${path} ${script} ${PROJECT_SOURCE_DIR}/cmake/embed.c.in
    VERBATIM)
  set_source_files_properties(${stub} PROPERTIES COMPILE_OPTIONS -fno-lto)
  target_sources(${target} PRIVATE ${stub})
endfunction()
