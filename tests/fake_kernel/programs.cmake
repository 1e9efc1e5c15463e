# memrec itself, with this folder in place of record/base/kernel/kernel.c.
file(GLOB fake_kernel_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
add_executable(memrec_fake ${PROJECT_SOURCE_DIR}/record/main.c ${fake_kernel_sources})
target_link_libraries(memrec_fake PRIVATE record)
target_link_options(memrec_fake PRIVATE -Wl,--wrap=g_get_monotonic_time,--wrap=sample_clock_ns)
