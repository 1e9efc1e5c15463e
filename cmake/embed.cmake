# A script that writes the C file `stub`, which includes the file `path` as `symbol`. The checksum
# in it is for compiler caches, which do not see the files that the assembler reads.
file(SHA256 ${path} checksum)
configure_file(${CMAKE_CURRENT_LIST_DIR}/embed.c.in ${stub} @ONLY)
file(TOUCH ${stub})
