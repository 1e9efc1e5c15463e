// Like allocations.c, with C++'s ways to allocate. It is also loaded as a plug-in.
#include <dlfcn.h>

#include <map>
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

#ifdef OWN_NEW
__attribute__((noinline)) void *operator new(size_t size)
{
    void *address = malloc(size);
    return address ?: throw std::bad_alloc();
}
#endif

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

static bool keeps_the_loaders_message()
{
    void *library = dlopen("no such library", RTLD_NOW);
    Wide *volatile first_of_its_kind = new (std::nothrow) Wide[2];
    delete[] first_of_its_kind;
    return !library && dlerror();
}

// Each is made by a function of the C++ library.
static __attribute__((noinline)) void small_objects(int count)
{
    std::map<int, Node> nodes;
    std::string joined;
    for (int at = 0; at < count; at++) {
        nodes[at % 100].bytes[0] = 1; /* entry */
        std::string().swap(joined);
        joined.append(90, 'x'); /* joined */
    }
    read_object("joined", joined.data(), joined.capacity() + 1);
    size_t node_size = sizeof(std::_Rb_tree_node<std::pair<const int, Node>>);
    read_object("entry", nodes.begin()._M_node, node_size);
    std::map<int, Node> copy = nodes; /* copy */
    read_object("copy", std::prev(copy.end())._M_node, node_size);
    std::vector<long> few;
    few.push_back(count);
    few.resize(40, count); /* few */
    read_object("few", few.data(), few.capacity() * sizeof(long));
}

extern "C" int run()
{
    if (!keeps_the_loaders_message() || !throws_when_full())
        return 1;
    Node *node = new Node(); /* node */
    read_object("node", node, sizeof(*node));
    Node *volatile deleted = node;
    delete node;
    read_object("none", deleted, sizeof(*node));
    read_object("inlined", open_node(), sizeof(Node));
    read_object("array", new long[50](), 50 * sizeof(long));         /* array */
    read_object("nothrow", new (std::nothrow) Node(), sizeof(Node)); /* nothrow */
    read_object("wide", new Wide(), sizeof(Wide));                   /* wide */

    std::vector<int> sized(5000); /* sized */
    read_object("sized", sized.data(), 5000 * sizeof(int));
    std::vector<long> pushed;
    for (long count = 0; count < 3000; count++)
        pushed.push_back(count); /* pushed */
    read_object("pushed", pushed.data(), pushed.capacity() * sizeof(long));
    std::string text(4000, 'x'); /* text */
    read_object("text", text.data(), text.capacity() + 1);
    small_objects(1);
    small_objects(100000); // By now memrec has told the library where to stop unwinding.
    return 0;
}

int main()
{
    return run();
}
