# The files of the HTML report. analyze/output/html/document.c joins them: page/main.js is page_main_js.
file(GLOB page_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/analyze/output/html/page/[a-z]*)
foreach(path ${page_files})
  get_filename_component(name ${path} NAME)
  string(MAKE_C_IDENTIFIER page_${name} symbol)
  embed_file(analyze ${symbol} ${path})
endforeach()
