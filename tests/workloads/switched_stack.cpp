// Allocates on a stack that inline assembly has switched to, as small fiber libraries do. The
// unwind tables then lead to the guard page above that stack.
#include <pthread.h>
#include <sys/mman.h>

#include <vector>

#include "tests/workloads/reading.h"

static const size_t STACK_BYTES = 1 << 16;

// Its frames lie in another page than the library's.
static __attribute__((noinline)) void fill(std::vector<long> &numbers)
{
    volatile char padding[5000];
    for (padding[0] = 0; numbers.size() < 100;)
        numbers.push_back(padding[0]); /* pushed */
}

static void in_fiber()
{
    std::vector<long> numbers;
    fill(numbers);
    read_object("pushed", numbers.data(), numbers.capacity() * sizeof(long));
}

static void *run_fiber(void *)
{
    char *stack =
        (char *)mmap(NULL, 2 * STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack, STACK_BYTES, PROT_READ | PROT_WRITE);
#ifdef __x86_64__
    __asm__ volatile("mov %%rsp, %%rbx; mov %0, %%rsp; call *%1; mov %%rbx, %%rsp"
                     :
                     : "r"(stack + STACK_BYTES), "r"(in_fiber)
                     : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11",
                       "memory");
#endif
    return NULL;
}

int main()
{
    pthread_t thread;
    pthread_create(&thread, NULL, run_fiber, NULL);
    pthread_join(thread, NULL);
    run_fiber(NULL);
    return 0;
}
