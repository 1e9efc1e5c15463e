# The latency probe needs x86-64, libbpf and a clang that can compile for BPF. Without them memrec
# is built all the same, and MEMREC_NO_PROBE is the reason that it gives for having no weights.
option(MEMREC_PROBE "Build the latency probe where that is possible" ON)
# Before 1.0, libbpf returns an error as a pointer, so a failed attach would pass for success.
pkg_check_modules(BPF QUIET IMPORTED_TARGET libbpf>=1.0)
find_program(BPF_COMPILER clang)

if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(no_probe "the latency probe runs only on x86-64")
elseif(NOT MEMREC_PROBE)
  set(no_probe "this memrec was built without the latency probe, so rebuild it with -DMEMREC_PROBE=ON")
elseif(NOT BPF_FOUND OR NOT BPF_COMPILER)
  set(no_probe "this memrec was built without the latency probe, so install clang and libbpf 1.0 or later, and rebuild it")
endif()

if(no_probe)
  message(STATUS "No latency probe: ${no_probe}")
  target_compile_definitions(record PUBLIC MEMREC_NO_PROBE="${no_probe}")
  set(unbuilt calibration.c program.c service.c weights.c)
  list(TRANSFORM unbuilt PREPEND ${PROJECT_SOURCE_DIR}/record/sources/probe/)
  set_source_files_properties(${unbuilt} PROPERTIES HEADER_FILE_ONLY ON)
  return()
endif()

set(probe_source ${PROJECT_SOURCE_DIR}/record/sources/probe/kernel/probe.bpf.c)
set(probe_object ${PROJECT_BINARY_DIR}/probe.bpf.o)
set(probe_includes ${BPF_INCLUDE_DIRS} ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES})
list(TRANSFORM probe_includes PREPEND -idirafter)
# -g makes the type information by which libbpf fits the program to the running kernel.
# Block placement makes loops that are closed by falling through, which Linux refuses before 6.7.
add_custom_command(OUTPUT ${probe_object} DEPENDS ${probe_source} DEPFILE ${probe_object}.d
  COMMAND ${BPF_COMPILER} -target bpf -mcpu=v3 -std=gnu11 -O2 -g -ffreestanding -Wall -Wextra
    -mllvm -disable-block-placement
    $<$<BOOL:${MEMREC_WERROR}>:-Werror> -I${PROJECT_SOURCE_DIR} ${probe_includes}
    -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -MD -MF ${probe_object}.d -c ${probe_source} -o ${probe_object}
  COMMAND_EXPAND_LISTS)
embed_file(record probe_object ${probe_object})
target_link_libraries(record PUBLIC PkgConfig::BPF)
