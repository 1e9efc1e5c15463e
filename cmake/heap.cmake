# The library that memrec --heap preloads, and the header for regions.
file(GLOB heap_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/record/program/preload/*.preload.c)
add_library(memrec-heap MODULE ${heap_sources})
# It runs inside the profiled program: no sanitizer. It unwinds through its own frames.
target_compile_options(memrec-heap PRIVATE -O2 -fno-sanitize=all -fvisibility=hidden -fno-builtin
  -ftls-model=initial-exec -fasynchronous-unwind-tables -fno-omit-frame-pointer -fno-plt)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(memrec-heap PRIVATE -mprfchw)
endif()
target_link_options(memrec-heap PRIVATE -fno-sanitize=all LINKER:-z,now)
target_link_libraries(memrec-heap PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
add_dependencies(memrec memrec-heap)

install(TARGETS memrec-heap LIBRARY DESTINATION ${own_library_folder})
install(FILES ${PROJECT_SOURCE_DIR}/include/memrec.h TYPE INCLUDE)
