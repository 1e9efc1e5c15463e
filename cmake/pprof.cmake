# The messages of pprof's format, which protobuf-c turns into C.
set(proto_folder ${PROJECT_SOURCE_DIR}/analyze/output/pprof)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
# Made while configuring, so that the linters find the header without a build.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${proto_folder}/profile.proto)
if(${proto_folder}/profile.proto IS_NEWER_THAN ${generated}/profile.pb-c.c)
  execute_process(COMMAND ${PROTOBUF_COMPILER} -I${proto_folder} --c_out=${generated} profile.proto
    COMMAND_ERROR_IS_FATAL ANY)
endif()
target_sources(analyze PRIVATE ${generated}/profile.pb-c.c)
target_include_directories(analyze SYSTEM PRIVATE ${generated})
target_link_libraries(analyze PUBLIC PkgConfig::PPROF)
