/* A list whose order has nothing to do with the order in which its nodes were allocated. */
#include "common.h"

enum {
    TASKS = 1 << 19
};

struct task {
    struct task *next;
    long cost;
    char name[104];
};

NOINLINE static long total_cost(const struct task *task)
{
    long total = 0;
    for (; task; task = task->next)
        total += task->cost;
    return total;
}

int main(void)
{
    static struct task *tasks[TASKS];
    for (int i = 0; i < TASKS; i++) {
        tasks[i] = allocate(1, sizeof **tasks);
        tasks[i]->cost = i;
    }
    uint32_t *order = permutation(TASKS);
    for (int i = 0; i + 1 < TASKS; i++)
        tasks[order[i]]->next = tasks[order[i + 1]];
    struct task *head = tasks[order[0]];
#ifdef FIXED
    struct task *arena = allocate(TASKS, sizeof *arena);
    for (int i = 0; i < TASKS; i++) {
        arena[i] = *tasks[order[i]];
        arena[i].next = i + 1 < TASKS ? &arena[i + 1] : NULL;
    }
    head = arena;
#endif
    long total = 0;
    for (int round = 0; round < 12; round++, end_round())
        total += total_cost(head);
    printf("%ld\n", total);
}
