/* Accesses whose types and fields are known. usage: typed_data [SECONDS-FOR-EACH] */
#include "typed_data.h"

#include <stdint.h>

enum {
    COUNT = 1 << 14
};

struct owner {
    int id;
    char name[20];
};

struct link {
    struct link *next;
};

struct account {
    long balance;
    struct owner owner;
    char flag;
    long history[6];
    struct link link;
    struct account *next;
};

typedef struct {
    float x, y, z;
    int charge;
    double mass;
} particle;

struct packet {
    long serial;
    unsigned kind : 3, priority : 5, length : 14;
    union {
        uint16_t port;
        uint64_t cookie;
    } via;
    union {
        uint32_t small;
        uint8_t tiny;
    };
};

struct entry {
    long key;
    long value;
    long age;
};

struct table {
    long used;
    struct entry entries[COUNT];
    long misses;
};

struct text {
    long length;
    long words[];
};

struct node {
    long key;
    struct node *child[2];
};

struct bank {
    int open;
    struct account **accounts;
};

struct entry ledger[COUNT];
static struct table directory;

CASE long chase(const struct account *account, long steps)
{
    while (steps--)
        account = account->next;
    return (long)account;
}

CASE long stream(const struct account *accounts, long count)
{
    long total = 0;
    for (long i = 0; i < count; i++)
        total += accounts[i].owner.id;
    return total;
}

CASE long gather(const struct account *accounts, long count)
{
    long total = 0;
    for (long i = 0; i < count; i++)
        total += accounts[scatter(i, count)].history[i % 6];
    return total;
}

static inline void deposit(struct account *account, long amount)
{
    account->balance += amount;
}

CASE long inlined(const struct bank *bank, long count)
{
    for (long i = 0; i < count; i++)
        deposit(bank->accounts[i], i);
    return count;
}

CASE long contained(const struct link *link, long steps)
{
    long total = 0;
    for (; steps--; link = link->next) {
        const struct account *account =
            (const void *)((const char *)link - __builtin_offsetof(struct account, link));
        total += account->flag;
    }
    return total;
}

CASE long untyped(void *argument, long count)
{
    particle *particles = argument;
    for (long i = 0; i < count; i++)
        particles[i].mass += particles[i].charge;
    return count;
}

CASE long backwards(particle *particles, long count)
{
    float total = 0;
    while (count--)
        total += particles[count].y;
    return (long)total;
}

CASE long bit_field(const struct packet *packets, long count)
{
    long total = 0;
    for (long i = 0; i < count; i++)
        total += packets[scatter(i, count)].priority;
    return total;
}

CASE long in_union(const struct packet *packets, long count)
{
    long total = 0;
    for (long i = 0; i < count; i++)
        total += packets[scatter(i, count)].via.port + packets[i].small;
    return total;
}

CASE long in_table(const struct table *table, long count)
{
    long total = 0;
    for (long i = 0; i < count; i++)
        total += table->entries[scatter(i, count)].age;
    return total;
}

CASE long flexible(const struct text *text, long count)
{
    long total = 0;
    for (long i = 0; i < count; i++)
        total += text->words[scatter(i, count)];
    return total;
}

CASE long descend(const struct node *root, long count)
{
    long found = 0;
    for (long i = 0; i < count; i++)
        for (const struct node *node = root; node; found++)
            node = node->child[node->key < (long)scatter(i, count)];
    return found;
}

CASE long scalars(double *restrict to, const int *from, long count)
{
    for (long i = 0; i < count; i++)
        to[i] += from[scatter(i, count)];
    return count;
}

CASE long globals(long count)
{
    for (long i = 0; i < count; i++)
        ledger[scatter(i, COUNT)].value += directory.entries[i % COUNT].key++;
    return count;
}

CASE long on_stack(long count)
{
    volatile struct owner owners[64];
    for (long i = 0; i < count; i++)
        owners[scatter(i, 64)].id = (int)i;
    return owners[0].id;
}

CASE long switched(const struct entry *entries, long count)
{
    long total = 0;
    for (long i = 0; i < count; i++) {
        const struct entry *entry = &entries[scatter(i, count)];
        switch (i & 7) {
        case 0:
            total += entry->key;
            break;
        case 1:
            total ^= entry->value;
            break;
        case 2:
            total -= entry->age;
            break;
        case 3:
            total *= entry->age;
            break;
        case 4:
            total |= entry->value;
            break;
        default:
            total >>= 1;
        }
    }
    return total;
}

static struct node *plant(struct node *nodes, long low, long high)
{
    if (low == high)
        return NULL;
    long middle = (low + high) / 2;
    nodes[middle] =
        (struct node){middle, {plant(nodes, low, middle), plant(nodes, middle + 1, high)}};
    return &nodes[middle];
}

static void run_accounts(long count)
{
    struct account *accounts = calloc(count, sizeof(*accounts));
    struct bank bank = {1, calloc(count, sizeof(struct account *))};
    for (long i = 0; i < count; i++) {
        accounts[i].next = bank.accounts[i] = &accounts[scatter(i, count)];
        accounts[i].link.next = &accounts[i].next->link;
    }
    EXPECT(chase, "struct account", accounts, count, next);
    RUN(chase(accounts, count));
    EXPECT(stream, "struct account", accounts, count, owner.id);
    RUN(stream(accounts, count));
    EXPECT(gather, "struct account", accounts, count, history);
    RUN(gather(accounts, count));
    EXPECT(inlined, "struct account", accounts, count, balance);
    EXPECT(inlined, "struct bank", &bank, 1, accounts);
    expect("inlined", "struct account *", "", bank.accounts, 8, count, 8);
    RUN(inlined(&bank, count));
    EXPECT(contained, "struct account", accounts, count, flag);
    EXPECT(contained, "struct account", accounts, count, link.next);
    expect("contained", "struct link", "next", &accounts->link, sizeof(*accounts), count, 8);
    RUN(contained(&accounts->link, count));
    free(bank.accounts);
    free(accounts);
}

static void run_arrays(long count)
{
    particle *particles = calloc(count, sizeof(*particles));
    EXPECT(untyped, "particle", particles, count, mass);
    EXPECT(untyped, "particle", particles, count, charge);
    RUN(untyped(particles, count));
    EXPECT(backwards, "particle", particles, count, y);
    RUN(backwards(particles, count));

    struct packet *packets = calloc(count, sizeof(*packets));
    expect("bit_field", "struct packet", "priority", &packets->serial + 1, sizeof(*packets), count,
           1);
    RUN(bit_field(packets, count));
    EXPECT(in_union, "struct packet", packets, count, via.port);
    EXPECT(in_union, "struct packet", packets, count, small);
    RUN(in_union(packets, count));

    struct text *text = calloc(1 + count, 8);
    expect("flexible", "struct text", "words", text->words, 8, count, 8);
    RUN(flexible(text, count));

    double *to = calloc(count, sizeof(*to));
    int *from = calloc(count, sizeof(*from));
    expect("scalars", "double", "", to, 8, count, 8);
    expect("scalars", "int", "", from, 4, count, 4);
    RUN(scalars(to, from, count));
    void *all[] = {particles, packets, text, to, from};
    for (size_t at = 0; at < sizeof(all) / sizeof(*all); at++)
        free(all[at]);
}

static void run_entries(long count)
{
    struct table *table = calloc(1, sizeof(*table));
    EXPECT(in_table, "struct entry", table->entries, count, age);
    RUN(in_table(table, count));
    EXPECT(switched, "struct entry", table->entries, count, key);
    EXPECT(switched, "struct entry", table->entries, count, value);
    EXPECT(switched, "struct entry", table->entries, count, age);
    EXPECT_ANYWHERE(switched, "(jump table)", "");
    RUN(switched(table->entries, count));
    EXPECT(globals, "struct entry", ledger, count, value);
    EXPECT(globals, "struct entry", directory.entries, count, key);
    RUN(globals(count));
    EXPECT_ANYWHERE(on_stack, "struct owner", "id");
    RUN(on_stack(count));

    struct node *nodes = calloc(count, sizeof(*nodes)), *root = plant(nodes, 0, count);
    EXPECT(descend, "struct node", nodes, count, key);
    EXPECT(descend, "struct node", nodes, count, child);
    RUN(descend(root, count));
    free(nodes);
    free(table);
}

int main(int argc, char **argv)
{
    volatile long count = COUNT;
    if (argc > 1)
        seconds_each = strtod(argv[1], NULL);
    run_accounts(count);
    run_arrays(count);
    run_entries(count);
    return 0;
}
