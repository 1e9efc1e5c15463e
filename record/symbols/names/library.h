/* Tells the code of standard libraries and allocators from a program's own, by its names. */
#pragma once

#include <stdbool.h>

/* A source file of the C, C++, Rust or Go library. `path` may be NULL, here and below. */
bool source_is_library(const char *path);

/* A shared library of the C, C++, Fortran or Rust runtime. */
bool binary_is_library(const char *path);

/* Python itself. */
bool binary_is_interpreter(const char *path);

/* A part of numpy. */
bool binary_is_extension(const char *path);

/* The name of the allocator, if this library replaces malloc; else NULL. */
const char *allocator_of_binary(const char *path);

/* A function of the C++ or Rust library, which may have the program's code inlined in it. */
bool symbol_is_library(const char *mangled);

/* By its demangled name: a library's function that only runs a thread's closure. */
bool function_starts_closure(const char *name);

/* By its demangled name, as xmalloc, g_malloc0 or PyMem_RawRealloc. */
bool function_is_allocator(const char *name);
