// Like allocations.c, with C++'s ways to allocate. It is also loaded as a plug-in.
#include <memory>
#include <new>
#include <string>
#include <vector>

#include "tests/workloads/reading.h"

struct Node {
    char bytes[96];
};

struct alignas(128) Wide {
    char bytes[256];
};

static inline __attribute__((always_inline)) Node *open_node()
{
    return new Node(); /* inlined */
}

static bool throws_when_full()
{
    volatile size_t too_much = SIZE_MAX / 4;
    try {
        char *volatile bytes = new char[too_much];
        delete[] bytes;
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}

extern "C" int run()
{
    if (!throws_when_full())
        return 1;
    Node *node = new Node(); /* node */
    read_object("node", node, sizeof(*node));
    Node *volatile deleted = node;
    delete node;
    read_object("none", deleted, sizeof(*node));
    read_object("inlined", open_node(), sizeof(Node));
    read_object("array", new long[50](), 50 * sizeof(long));          /* array */
    read_object("nothrow", new (std::nothrow) Node(), sizeof(Node));  /* nothrow */
    read_object("wide", new Wide(), sizeof(Wide));                    /* wide */

    std::vector<int> sized(5000); /* sized */
    read_object("sized", sized.data(), 5000 * sizeof(int));
    std::vector<long> pushed;
    for (long count = 0; count < 3000; count++)
        pushed.push_back(count); /* pushed */
    read_object("pushed", pushed.data(), pushed.capacity() * sizeof(long));
    std::string text(4000, 'x'); /* text */
    read_object("text", text.data(), text.capacity() + 1);
    return 0;
}

int main()
{
    return run();
}
