/*
 * Values behind Go's interfaces. An interface is two words, a type's descriptor and a pointer.
 * Where x.(T) or a type switch has found the first to be T's, the second points to a T, but is in
 * no variable.
 */
#include <string.h>

#include "record/symbols/dwarf/entries.h"
#include "record/symbols/types/function.h"
#include "util/files.h"

enum {
    WORD = 8,
    LONGEST_PATH = 64,        /* Instructions, from an interface's load to its test. */
    GO_RUNTIME_TYPE = 0x2904, /* A type's attribute: its descriptor, from runtime.types. */
    MOST_ROUNDS = 16,
    SEVERAL_WAYS = INT32_MAX,
};

/* From the runtime's _type and ptrtype. */
enum {
    KIND_AT = 23,
    KIND_MASK = 31,
    KIND_POINTER = 22,
    TARGET_AT = 48,
};

/* A register holds the word at `offset` in something; two words of one source lie together. */
struct word {
    uint32_t source;
    uint64_t offset;
};

enum {
    SOURCE_CONSTANT, /* `offset` is the value. */
    SOURCE_ARGUMENTS,
    FIRST_SOURCE,
};

/* Follows words along a path that has no other way in. */
struct tracker {
    struct word words[UOP_REGISTERS];
    struct {
        struct word base, index;
        uint8_t shift;
        uint32_t source;
    } loads[LONGEST_PATH]; /* Since the last store. */
    unsigned load_count;
    uint32_t sources;
    struct word compared[2]; /* By the last instruction that set the flags. */
};

/* 0 if the file does not hold it. */
static uint64_t read_word(const struct typed_binary *program, uint64_t address)
{
    uint64_t offset;
    g_autofree uint64_t *word = elf_file_offset_of(program->file, address, &offset)
                                    ? (uint64_t *)file_read_at(program->file->fd, offset, WORD)
                                    : NULL;
    return word ? *word : 0;
}

static uint64_t start_of_descriptors(const struct elf_file *file)
{
    GElf_Shdr header;
    GElf_Sym entry;
    Elf_Data *data = elf_getdata(elf_file_section(file, ".symtab", &header), NULL);
    for (int at = 1; data && gelf_getsym(data, at, &entry); at++)
        if (!g_strcmp0(elf_strptr(file->elf, header.sh_link, entry.st_name), "runtime.types"))
            return entry.st_value;
    return 0;
}

static GHashTable *list_descriptors(const struct typed_binary *program)
{
    GHashTable *entries = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    uint64_t start = start_of_descriptors(program->file);
    Dwarf_Die root, entry;
    for (Dwarf_CU *unit = NULL; start && debug_info_next_root(program->types->info, &unit, &root);)
        FOR_EACH_CHILD (&entry, &root) {
            Dwarf_Attribute attribute;
            Dwarf_Addr offset;
            if (!dwarf_formaddr(dwarf_attr(&entry, GO_RUNTIME_TYPE, &attribute), &offset) && offset)
                g_hash_table_insert(entries, GSIZE_TO_POINTER(start + offset),
                                    g_memdup2(&entry, sizeof(entry)));
        }
    return entries;
}

static struct type *described_at(struct typed_binary *program, uint64_t descriptor)
{
    program->go_descriptors = program->go_descriptors ?: list_descriptors(program);
    Dwarf_Die *entry = g_hash_table_lookup(program->go_descriptors, GSIZE_TO_POINTER(descriptor));
    struct type *type = entry ? types_read(program->types, entry) : NULL;
    return type && type->kind != TYPE_ARRAY && read_word(program, descriptor) == type->size ? type
                                                                                            : NULL;
}

/* What the second word of an interface points to, by its type; NULL if that is unknown. */
static struct type *boxed_type(struct typed_binary *program, uint64_t descriptor)
{
    /* DWARF lacks the pointer types that no variable has. */
    if (read_word(program, descriptor) == WORD &&
        (read_word(program, descriptor + KIND_AT) & KIND_MASK) == KIND_POINTER)
        return described_at(program, read_word(program, descriptor + TARGET_AT));
    struct type *type = described_at(program, descriptor);
    /* A map, or a struct of just one pointer, is kept in the word itself. */
    return type && (type->kind == TYPE_SCALAR || type->size != WORD) ? type : NULL;
}

/* An interface with methods starts with a table of them, whose second word is the descriptor. */
static struct type *asserted_type(struct typed_binary *program, uint64_t first_word)
{
    return boxed_type(program, first_word)
               ?: boxed_type(program, read_word(program, first_word + WORD));
}

static struct word new_word(struct tracker *tracker)
{
    return (struct word){tracker->sources++, 0};
}

static bool word_equal(struct word left, struct word right)
{
    return left.source == right.source && left.offset == right.offset;
}

/* Arguments and results are in registers, word by word. */
static void tracker_init(struct tracker *tracker, const struct conventions *conventions,
                         uint64_t arguments)
{
    *tracker = (struct tracker){.sources = FIRST_SOURCE};
    for (unsigned reg = 0; reg < UOP_ZERO; reg++)
        tracker->words[reg] = new_word(tracker);
    for (uint64_t at = 0; at < conventions->go_argument_count; at++)
        if (arguments & UOP_BIT(conventions->go_arguments[at]))
            tracker->words[conventions->go_arguments[at]] =
                (struct word){SOURCE_ARGUMENTS, at * WORD};
}

static struct word load_word(struct tracker *tracker, const struct uop *op)
{
    unsigned at = 0;
    struct word base = tracker->words[op->a], index = tracker->words[op->b];
    while (at < tracker->load_count &&
           !(word_equal(tracker->loads[at].base, base) &&
             word_equal(tracker->loads[at].index, index) && tracker->loads[at].shift == op->shift))
        at++;
    if (at == LONGEST_PATH)
        return new_word(tracker);
    if (at == tracker->load_count)
        tracker->loads[tracker->load_count++] =
            (typeof(*tracker->loads)){base, index, op->shift, tracker->sources++};
    return (struct word){tracker->loads[at].source, op->imm};
}

static void track(struct tracker *tracker, const struct uop *op, unsigned stack_pointer)
{
    struct word result = new_word(tracker);
    bool is_whole = op->size == WORD;
    if (op->code >= UOP_ADD ? op->flags : op->code == UOP_FORGET) {
        bool compares = op->code == UOP_SUB && is_whole && !op->imm;
        tracker->compared[0] = compares ? tracker->words[op->a] : result;
        tracker->compared[1] = compares ? tracker->words[op->b] : result;
    }
    /* Neighbours in the frame may be spills of unrelated words. */
    if (op->code == UOP_LOAD && is_whole && op->a != stack_pointer)
        result = load_word(tracker, op);
    else if (op->code == UOP_ADDRESS && is_whole && op->b == UOP_ZERO && op->a == UOP_ZERO)
        result = (struct word){SOURCE_CONSTANT, op->imm};
    else if (op->code == UOP_ADDRESS && is_whole && op->b == UOP_ZERO && !op->imm)
        result = tracker->words[op->a];
    else if (op->code == UOP_CLOBBER || (op->code == UOP_STORE && op->a != stack_pointer))
        tracker->load_count = 0;
    for (unsigned reg = 0; op->code == UOP_FORGET && reg < UOP_ZERO; reg++)
        if (op->imm & UOP_BIT(reg))
            tracker->words[reg] = new_word(tracker);
    if (uop_writes_register(op))
        tracker->words[op->dst] = result;
}

/* How an instruction is reached. */
struct way_in {
    uint32_t from;      /* The index plus 1 of the only instruction that leads to it. */
    uint64_t arguments; /* The registers that still are as they were at the function's entry. */
};

static void arrive(struct way_in *way, uint32_t from, uint64_t arguments, bool *changed)
{
    arguments &= way->from ? way->arguments : UINT64_MAX;
    *changed |= !way->from || arguments != way->arguments;
    *way =
        (struct way_in){!way->from || way->from == from + 1 ? from + 1 : SEVERAL_WAYS, arguments};
}

static struct way_in *find_ways_in(const struct lifted_function *function)
{
    struct way_in *ways = g_new0(struct way_in, function->count + 1UL);
    bool changed = true;
    for (unsigned round = 0; changed && round < MOST_ROUNDS; round++) {
        changed = false;
        for (uint32_t at = 0; at < function->count; at++) {
            const struct instruction *from = &function->instructions[at];
            if (from->lifted.is_padding && !ways[at].from && at != function->entry)
                continue;
            /* The way back from growing the stack restores the arguments. */
            uint64_t kept = at == function->entry ? UINT64_MAX : ways[at].arguments;
            kept = from->lifted.flow == FLOW_CALL ? 0 : kept & ~from->written;
            if (from->falls_through)
                arrive(&ways[at + 1], at, kept, &changed);
            if (from->target)
                arrive(&ways[from->target - 1], at, kept, &changed);
        }
    }
    for (uint32_t at = 0; changed && at < function->count; at++)
        ways[at].arguments = 0;
    ways[function->entry] = (struct way_in){SEVERAL_WAYS, UINT64_MAX};
    return ways;
}

/* Leaves the tracker as it is after the instruction at `last`. */
static void track_path(struct tracker *tracker, const struct lifted_function *function,
                       const struct way_in *ways, uint32_t last)
{
    const struct conventions *conventions = function->program->conventions;
    uint32_t path[LONGEST_PATH], length = 0;
    uint64_t arguments = 0;
    for (uint32_t at = last; length < LONGEST_PATH; at = ways[at].from - 1) {
        const struct lifted *lifted = &function->instructions[at].lifted;
        if (lifted->flow == FLOW_CALL) {
            arguments =
                program_keeps_registers_at(function->program, lifted->target) ? 0 : UINT64_MAX;
            break;
        }
        path[length++] = at;
        arguments = ways[at].arguments;
        if (!ways[at].from || ways[at].from == SEVERAL_WAYS)
            break;
    }
    tracker_init(tracker, conventions, arguments);
    while (length--) {
        const struct lifted *lifted = &function->instructions[path[length]].lifted;
        for (unsigned at = 0; at < lifted->uop_count; at++)
            track(tracker, &lifted->uops[at], conventions->instructions->stack_pointer);
    }
}

/* The index plus 1 of where a branch goes if its operands are equal; 0 if it tests otherwise. */
static uint32_t way_if_equal(const struct lifted_function *function, uint32_t at)
{
    const struct instruction *branch = &function->instructions[at];
    const struct uop *op = branch->lifted.uops;
    if (branch->lifted.uop_count != 1 || op->code != UOP_BRANCH)
        return 0;
    return op->condition == UOP_IF_EQUAL                                ? branch->target
           : op->condition == UOP_IF_NOT_EQUAL && branch->falls_through ? at + 2
                                                                        : 0;
}

/* An interface calls T's methods through wrappers, pkg.(*T).Method, whose DWARF has no receiver. */
static void declare_receiver(struct lifted_function *function)
{
    struct typed_binary *program = function->program;
    const char *name = dwarf_diename(&function->described) ?: "";
    const char *open = strstr(name, ".(*"), *close = open ? strstr(open, ").") : NULL;
    /* Method.func1 is a closure, and Method-fm a method's value. */
    if (!close || strpbrk(close + 2, ".-") || strchr(name, '['))
        return;
    g_autofree char *receiver =
        g_strdup_printf("%.*s.%.*s", (int)(open - name), name, (int)(close - open - 3), open + 3);
    Dwarf_Die entry;
    struct type *type = catalog_find_type(program->types->catalog, receiver, &entry)
                            ? types_read(program->types, &entry)
                            : NULL;
    if (type && type->kind != TYPE_ARRAY)
        function_declare(function, function->entry,
                         (struct declaration){type, .reg = program->conventions->go_arguments[0]});
}

void function_read_interfaces(struct lifted_function *function)
{
    if (!function->program->conventions->go_arguments ||
        entry_language(&function->described) != DW_LANG_Go)
        return;
    declare_receiver(function);
    g_autofree struct way_in *ways = find_ways_in(function);
    for (uint32_t at = 0; at < function->count; at++) {
        uint32_t equal = way_if_equal(function, at);
        if (!equal || ways[equal - 1].from != at + 1)
            continue;
        struct tracker tracker;
        track_path(&tracker, function, ways, at);
        bool is_first = tracker.compared[0].source == SOURCE_CONSTANT;
        struct word constant = tracker.compared[!is_first], data = tracker.compared[is_first];
        if (constant.source != SOURCE_CONSTANT || data.source == SOURCE_CONSTANT ||
            constant.offset < LOWEST_GLOBAL)
            continue;
        data.offset += WORD;
        for (unsigned reg = 0; reg < GENERAL_REGISTER_LIMIT; reg++) {
            struct type *type = word_equal(tracker.words[reg], data)
                                    ? asserted_type(function->program, constant.offset)
                                    : NULL;
            if (type)
                function_declare(function, equal - 1, (struct declaration){type, .reg = reg});
        }
    }
}
