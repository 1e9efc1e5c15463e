/* How each language says the changes that the advice asks for. NULL where it has no way to. */
#pragma once /* Private to this folder. */

#include "analyze/store/recording.h"

/* Of a struct, with $T for a type and $F for a field. C's has rules of its own, and no words. */
struct declaration_words {
    const char *head;
    const char *field;
    const char *end; /* Up to the text of a comment. */
};

/* Commands that try a change with none to the source. */
struct trials {
    const char *huge_pages;
    const char *keeping; /* Makes the allocator keep what is freed. */
};

/* In the texts, $N stands for a number, and $C for the recorded command. */
struct language {
    const char *suffixes; /* Of its source files, each between spaces. */
    struct declaration_words declaration;
    const char *align;          /* To $N bytes. */
    const char *prefetch;       /* For the round that is $N ahead. */
    const char *write_prefetch; /* If it differs. */
    const char *prefetch_arch;  /* The only architecture that it is for; NULL for all. */
    const char *padding;        /* Of $N bytes, as a field. */
    const char *type_keyword;   /* What stands for "struct " before a type's name. */
    const char *huge_pages;     /* The call that asks for them. */
    const char
        *if_in_malloc;    /* The condition on which data comes from malloc; NULL if none does. */
    struct trials trials; /* Of its own heap, unless it uses malloc. */
    const char *debug_option;
    const char *pools; /* What keeps objects together. */
    bool is_column_major;
    bool has_guards; /* Its compiler adds tests that leave a loop, as a search's do. */
};

/*
 * Whether the binary `b` is Node.js. Many other programs are called node too. Outside a condition,
 * AND would search the symbols whatever the name.
 */
#define SQL_IS_NODE                                                                        \
    "(b.name GLOB 'libnode.so*' OR iif(b.name = 'node', EXISTS (SELECT 1 FROM raw_symbol " \
    "WHERE binary_id = b.id AND (name GLOB 'v8::*' OR name GLOB 'Builtins_*')), 0))"

/* The interpreter is told by its name. Modules such as numpy's have only their folder in common. */
#define SQL_IS_PYTHON "(b.name GLOB 'python3*' OR b.name GLOB 'libpython3*')"
#define SQL_IS_PYTHON_OR_MODULE "(b.path GLOB '*python3*')"

/* Whether it runs another language's programs, whose authors do not change it. */
#define SQL_IS_VIRTUAL_MACHINE "(" SQL_IS_PYTHON " OR b.name = 'libjvm.so' OR " SQL_IS_NODE ")"

/* That of `file.c:12`. NULL if `srcline` is, or its suffix is no known one. */
const struct language *language_of_line(const char *srcline);

/* That of most of a recording's samples; C's if they do not tell. */
const struct language *language_of_program(struct recording *recording);

bool language_can_prefetch(const struct language *language, const struct recording *recording);

/* Those that the recorded program's allocator heeds. */
struct trials language_trials(const struct language *language, const struct recording *recording);

/* The command that starts the profiled program, or COMMAND if no line can give it. */
const char *command_to_try(const struct recording *recording);

/* One of a language's texts, filled in. To be freed. */
char *language_fill(const char *text, double number, const struct recording *recording);
