/* Types the heap's objects by the accesses that have a type, for the sake of those that do not. */
#include "record/symbols/resolve/steps.h"

/*
 * Objects of one stack and one size are taken to be alike. `first` and `last` are where the type
 * starts in them. Of a large recording, an even part of the samples is enough.
 */
static const char GATHER[] =
    "CREATE TEMP TABLE seen AS SELECT o.alloc_stack_id AS stack, o.size, a.type_id, "
    "iif(a.type_id OR coalesce(i.srcfile, '.s') LIKE '%.s', NULL, i.access_size) AS untyped_size, "
    "count(*) AS samples, "
    "min(s.addr - o.start - a.offset) AS first, max(s.addr - o.start - a.offset) AS last, "
    "(s.addr - o.start - a.offset) % t.size AS phase "
    "FROM raw_sample s CROSS JOIN raw_object o ON o.id = s.object_id "
    "JOIN raw_site x ON x.id = s.site_id JOIN raw_instruction i ON i.id = x.instruction_id "
    "LEFT JOIN raw_access a ON a.site_id = s.site_id LEFT JOIN raw_type t ON t.id = a.type_id "
    "WHERE s.id % (SELECT 1 + max(id) / 250000 FROM raw_sample) = 0 AND o.alloc_stack_id NOT NULL "
    "GROUP BY 1, 2, 3, 4, phase";

/*
 * All must find one type, on one grid; a Fortran array may go by several names. An array of scalars
 * must have no access of another scalar's size, which would show a struct or a pool. Assembly, such
 * as memcpy, uses any size.
 */
static const char AGREE[] =
    "CREATE TEMP TABLE agreed AS SELECT stack, e.size, min(first) AS first, "
    "max(last) + max(t.size) AS end, (SELECT type_id FROM seen WHERE stack = e.stack "
    "AND size = e.size AND type_id NOT NULL ORDER BY samples DESC, type_id) AS type_id "
    "FROM seen e LEFT JOIN raw_type t ON t.id = e.type_id GROUP BY 1, 2 "
    "HAVING sum(samples) FILTER (WHERE t.id) >= 4 AND count(DISTINCT phase) = 1 "
    "AND count(DISTINCT iif(instr(t.name, ' :: '), substr(t.name, 1, instr(t.name, ' :: ')), "
    "t.id)) = 1 AND min(first) >= 0 AND max(last) + max(t.size) <= e.size "
    "AND (max(t.id) IN (SELECT type_id FROM raw_field) OR "
    "coalesce(min(untyped_size) >= max(t.size) AND coalesce(max(untyped_size) "
    "FILTER (WHERE untyped_size <= 8), 0) <= max(t.size), true))";

void resolve_object_types(struct resolver *resolver)
{
    g_autofree char *has_objects = sql_ask(resolver->db, "SELECT 1 FROM raw_object LIMIT 1");
    if (!has_objects)
        return;
    resolver_execute(resolver, GATHER);
    resolver_execute(resolver, "CREATE INDEX temp.seen_by_kind ON seen (stack, size)");
    resolver_execute(resolver, AGREE);
    resolver_execute(resolver, "UPDATE raw_object SET type_id = NULL, typed_start = NULL, "
                               "typed_size = NULL WHERE type_id NOT NULL");
    resolver_execute(resolver, "UPDATE raw_object SET type_id = a.type_id, typed_start = start + "
                               "first, typed_size = a.end - first FROM agreed a "
                               "WHERE stack = alloc_stack_id AND a.size = raw_object.size");
    resolver_execute(resolver, "DROP TABLE seen");
    resolver_execute(resolver, "DROP TABLE agreed");
}
