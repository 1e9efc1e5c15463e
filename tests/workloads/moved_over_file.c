/*
 * Reads a mapped file, unmaps it, and reads anonymous memory in the same place.
 *
 *     moved_over_file mremap|mmap
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    WORDS = 1 << 20,
    BYTES = WORDS * sizeof(long),
    WRITABLE = PROT_READ | PROT_WRITE,
};

#define READER(name, stride)                                                \
    __attribute__((noinline)) void name(volatile long *words, clock_t time) \
    {                                                                       \
        for (clock_t end = clock() + time; clock() < end;)                  \
            for (long at = 0; at < WORDS / 8; at++)                         \
                (void)words[at * 8 * (stride) % WORDS];                     \
    }

READER(read_file, 7919)
READER(read_anonymous, 7927)

int main(int argc, char **argv)
{
    int fd = open("data.bin", O_RDWR | O_CREAT, 0600);
    if (argc != 2 || ftruncate(fd, BYTES))
        return 2;
    long *small = mmap(NULL, BYTES / 8, WRITABLE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    long *place = mmap(NULL, BYTES, WRITABLE, MAP_SHARED, fd, 0);
    read_file(place, CLOCKS_PER_SEC / 5);
    munmap(place, BYTES);

    long *block = strcmp(argv[1], "mremap") != 0
                      ? mmap(place, BYTES, WRITABLE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0)
                      : mremap(small, BYTES / 8, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, place);
    if (block != place)
        return 1;
    memset(block, 1, BYTES);
    read_anonymous(block, CLOCKS_PER_SEC * 3 / 5);
    return 0;
}
