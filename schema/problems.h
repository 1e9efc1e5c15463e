/* The texts of raw_binary.problem that readers tell apart. */
#pragma once

/* How it starts if the binary has DWARF that could not be used. */
#define DWARF_PROBLEM "its debug information "
