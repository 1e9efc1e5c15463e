/* Finds the functions that the preloaded library passes its calls on to. */
#pragma once

/* The definition of a name that the program would have used without this library. */
struct next {
    void *function; /* May be NULL. Until it is looked up, it points to this struct. */
    const char *name;
};

/* After a look-up of ours, whose failure is not the program's. */
void forget_dlerror(void);

/*
 * Wipes what our start left on the stack. With glibc.malloc.hugetlb=1, glibc 2.36's first malloc
 * compares a string that it did not end, and asks for huge pages only if the next byte is zero.
 */
void wipe_stack(void);

__attribute__((cold)) void *find_next(struct next *next);

/*
 * The library's constructor looks up all of these, since dlsym would later wipe out a message that
 * the program has yet to get from dlerror. But a call may come before that.
 */
#define NEXT(type, name)                                                                      \
    ({                                                                                        \
        static struct next next_ __attribute__((section("next_functions"))) = {&next_, name}; \
        void *found_ = __atomic_load_n(&next_.function, __ATOMIC_RELAXED);                    \
        (type)(found_ == &next_ ? find_next(&next_) : found_);                                \
    })

#define NEXT_OF(function) NEXT(__typeof__(&(function)), #function)
