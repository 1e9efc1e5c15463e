// A plug-in whose operators new and delete cannot be mixed with malloc and free.
#include <cstdlib>
#include <vector>

#include "tests/workloads/reading.h"

enum {
    HEADER = 16
};

void *operator new(std::size_t size)
{
    return static_cast<char *>(malloc(size + HEADER)) + HEADER;
}

void operator delete(void *object) noexcept
{
    if (object)
        free(static_cast<char *>(object) - HEADER);
}

void operator delete(void *object, std::size_t) noexcept
{
    operator delete(object);
}

extern "C" int run()
{
    std::vector<char> bytes(5000); /* vector */
    read_part("vector", bytes.data() - HEADER, bytes.size() + HEADER, HEADER, bytes.size());
    return 0;
}
