// Frees each batch's messages together, so that malloc trims its heap. The fix is a malloc tunable.
#include <string>
#include <vector>

#include "common.h"

NOINLINE static size_t process_batch(int batch)
{
    std::vector<std::string> messages;
    messages.reserve(400);
    for (int i = 0; i < 400; i++)
        messages.emplace_back(20000, char('a' + (batch + i) % 26));
    size_t found = 0;
    for (const std::string &message : messages)
        found += message.find('z') != std::string::npos;
    return found;
}

int main()
{
    size_t found = 0;
    for (int batch = 0; batch < 150; batch++)
        found += process_batch(batch);
    printf("%zu\n", found);
}
