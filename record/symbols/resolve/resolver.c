#include "record/symbols/resolve/resolver.h"

#include <unistd.h>

#include "record/symbols/dwarf/obstacles.h"
#include "schema/create.h"
#include "schema/problems.h"

/* What reading one binary's debug information may take: far more than any sound file needs. */
enum {
    BASE_SECONDS = 20,
    BYTES_A_SECOND = 1 << 20,
    MEMORY_PER_BYTE = 64,
};
#define BASE_MEMORY (UINT64_C(2) << 30)

#define UNREADABLE_DWARF \
    DWARF_PROBLEM "could not be read; build it again, or try another kind, such as -gdwarf-4"

static const char SET_PROBLEM[] = "UPDATE raw_binary SET problem = ? WHERE id = ?";

void resolver_note_failure(struct resolver *resolver)
{
    if (!resolver->error)
        recording_write_error(resolver->db, &resolver->error);
}

sqlite3_stmt *resolver_query(struct resolver *resolver, const char *sql,
                             const struct sql_value *values, size_t count)
{
    sqlite3_stmt *statement = g_hash_table_lookup(resolver->statements, sql);
    if (!statement) {
        if (resolver->error || sqlite3_prepare_v2(resolver->db, sql, -1, &statement, NULL)) {
            resolver_note_failure(resolver);
            return NULL;
        }
        g_hash_table_insert(resolver->statements, (char *)sql, statement);
    }
    sqlite3_reset(statement);
    for (int i = 0; i < (int)count; i++) {
        if (values[i].type == SQLITE_TEXT)
            sqlite3_bind_text(statement, i + 1, g_utf8_make_valid(values[i].bytes, -1), -1, g_free);
        else
            sql_bind(statement, i + 1, &values[i], SQLITE_TRANSIENT);
    }
    return statement;
}

bool resolver_step(struct resolver *resolver, sqlite3_stmt *statement)
{
    int result = resolver->error ? SQLITE_DONE : sqlite3_step(statement);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        resolver_note_failure(resolver);
    return result == SQLITE_ROW;
}

struct binary *resolver_binary(const struct resolver *resolver, int64_t id)
{
    return id > 0 && id < resolver->by_id->len ? resolver->by_id->pdata[id] : NULL;
}

void resolver_execute(struct resolver *resolver, const char *sql)
{
    resolver_step(resolver, resolver_query(resolver, sql, NULL, 0));
}

GPtrArray *resolver_binaries_in(struct resolver *resolver, const char *sql)
{
    GPtrArray *found = g_ptr_array_new();
    sqlite3_stmt *row = resolver_query(resolver, sql, NULL, 0);
    while (resolver_step(resolver, row))
        if (resolver_binary(resolver, sqlite3_column_int64(row, 0)))
            g_ptr_array_add(found, resolver_binary(resolver, sqlite3_column_int64(row, 0)));
    return found;
}

struct dwarf_task {
    struct binaries *binaries;
    struct binary *binary;
    dwarf_job *job;
    void *input;
};

static void open_and_read(struct worker *worker, void *input)
{
    const struct dwarf_task *task = input;
    struct debug_info *info = debug_info_open(task->binaries, task->binary);
    const struct elf_file *file =
        info ? info->file : binary_debug_file(task->binaries, task->binary);
    g_autofree char *obstacle = file ? dwarf_obstacle(file, info) : NULL;
    if (obstacle) {
        WORKER_WRITE(worker, SET_PROBLEM, sql_text(obstacle), sql_int(task->binary->id));
        worker_commit(worker);
    }
    if (info)
        task->job(&(struct dwarf_reader){worker, task->binaries, info}, task->input);
    debug_info_close(info);
}

static void execute(void *resolver, const char *sql, const struct sql_value *values, size_t count)
{
    resolver_step(resolver, resolver_query(resolver, sql, values, count));
}

void resolver_read_dwarf(struct resolver *resolver, struct binary *binary, dwarf_job *job,
                         void *input)
{
    const struct elf_file *file = binary_debug_file(resolver->binaries, binary);
    if (!file || resolver->error)
        return;
    uint64_t size = lseek(file->fd, 0, SEEK_END);
    struct worker_task task = {
        .job = open_and_read,
        .input = &(struct dwarf_task){resolver->binaries, binary, job, input},
        .execute = execute,
        .target = resolver,
        .cpu_seconds = BASE_SECONDS + size / BYTES_A_SECOND,
        .memory_bytes = BASE_MEMORY + size * MEMORY_PER_BYTE,
    };
    if (!worker_run(&task))
        RESOLVER_RUN(resolver, SET_PROBLEM, sql_text(UNREADABLE_DWARF), sql_int(binary->id));
}

void dwarf_reader_commit(const struct dwarf_reader *reader)
{
    if (debug_info_is_intact(reader->info))
        worker_commit(reader->worker);
}
