add_executable(describe_loops ${CMAKE_CURRENT_LIST_DIR}/describe_loops.c)
target_link_libraries(describe_loops PRIVATE analyze)
set_target_properties(describe_loops PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
