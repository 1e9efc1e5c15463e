# The library that memrec --heap preloads, and the header for regions.
file(GLOB heap_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/record/program/preload/*.preload.c)
add_library(memrec-heap MODULE ${heap_sources})
# It runs inside the profiled program: no sanitizer, and no checked functions, which musl lacks.
# It unwinds through its own frames.
target_compile_options(memrec-heap PRIVATE -O2 -fno-sanitize=all -fvisibility=hidden -fno-builtin
  -ftls-model=initial-exec -fasynchronous-unwind-tables -fno-omit-frame-pointer -fno-plt
  -U_FORTIFY_SOURCE)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(memrec-heap PRIVATE -mprfchw)
endif()
target_link_options(memrec-heap PRIVATE -fno-sanitize=all LINKER:-z,now)
target_link_libraries(memrec-heap PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)

# Preloaded beside it for allocators that have their own operator new.
add_library(memrec-new MODULE ${PROJECT_SOURCE_DIR}/record/program/preload/operators/new.preload.c)
target_compile_options(memrec-new PRIVATE -O2 -fno-sanitize=all -fno-builtin -fexceptions
  -U_FORTIFY_SOURCE)
target_link_options(memrec-new PRIVATE -fno-sanitize=all LINKER:-z,now)
target_link_libraries(memrec-new PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(memrec memrec-heap memrec-new)

install(TARGETS memrec-heap memrec-new LIBRARY DESTINATION ${own_library_folder})
install(FILES ${PROJECT_SOURCE_DIR}/include/memrec.h TYPE INCLUDE)
