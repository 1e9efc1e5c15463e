# unit/test_*.c are cmocka programs and e2e/test_*.py are pytest modules: one CTest test each.
# They run in parallel, apart from the pytest tests that are marked `alone`.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC analyze record PkgConfig::CMOCKA)
target_compile_definitions(test_support PUBLIC TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
# cmocka 2 deprecates assert_in_range, and cmocka 1.1 lacks what replaces it.
target_compile_options(test_support PUBLIC -Wno-deprecated-declarations)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME unit/${name} COMMAND ${name})
  set_tests_properties(unit/${name} PROPERTIES TIMEOUT 600)
endforeach()

function(add_pytest name path markers)
  add_test(NAME e2e/${name} COMMAND ${PYTEST} -q -m ${markers} ${path})
  set_tests_properties(e2e/${name} PROPERTIES TIMEOUT 1200 ${ARGN}
    ENVIRONMENT "MEMREC_BUILD=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
endfunction()

file(GLOB e2e_tests CONFIGURE_DEPENDS e2e/test_*.py)
foreach(source ${e2e_tests})
  get_filename_component(name ${source} NAME_WE)
  # pytest fails when it selects nothing.
  file(STRINGS ${source} is_all_alone REGEX "^pytestmark = pytest.mark.alone$")
  if(is_all_alone)
    continue()
  endif()
  # The longest modules start first, so that none is left running by itself at the end.
  file(SIZE ${source} size)
  add_pytest(${name} ${source} "not alone" COST ${size})
endforeach()
add_pytest(alone ${CMAKE_CURRENT_SOURCE_DIR}/e2e alone RUN_SERIAL ON)

# Programs that tests need beside the two commands.
file(GLOB test_programs CONFIGURE_DEPENDS */programs.cmake)
foreach(list_file ${test_programs})
  include(${list_file})
endforeach()
