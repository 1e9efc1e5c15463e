"""A synthetic recording with more of everything than the HTML page has room for."""
from report_inputs import edit, write_recording

PROCESSES, SYMBOLS, VARIABLES, TYPES, REGIONS, LEVELS, WEIGHTS = 400, 20000, 3000, 100, 300, 20, 500
FIELDS = 300  # Of each type, 8 bytes each.
DATA = 0x1000_0000


def numbers(count):
    return (f"(with recursive counter(n) as (select 1 union all select n + 1 from counter "
            f"where n < {count}) select n from counter)")


def skewed(count, salt):
    """From 0 to count - 1, as a fixed function of n. Low numbers are the most common."""
    hashed = f"((n * {salt} % 1000003) * (n * {salt} % 999983) % 65521)"
    return f"({hashed} * {hashed} * {count} / (65521 * 65521))"


def write_crowded(path, samples, events=1, name_length=40):
    """Each event has a source of its own, so none is ranked with another."""
    def name(stem):
        return f"'{stem}' || n || printf('%.{name_length}c', '_')"

    write_recording(path, 0, 0)
    emptied = ("event thread symbol instruction mapping variable range data_source context site "
               "latency").split()
    edit(path, "begin;" + "".join(f"delete from raw_{table};" for table in emptied) + f"""
        insert into raw_event (name, source)
            select 'event' || n, json_extract('["pebs", "ibs", "spe", "power", "other"]',
                                              '$[' || (n - 1) || ']') from {numbers(events)};
        insert into raw_thread (address_space, pid, tid, comm)
            select n, 1000 + n, 1000 + n, 'job' || n from {numbers(PROCESSES)};
        insert into raw_region (name, path, count, elapsed_ns)
            select {name("step")}, {name("step")}, 1, n from {numbers(REGIONS)};
        insert into raw_mapping (name, path, region, start, size, offset, shared, binary_id, bias)
            values ('app', '', 'file', {DATA}, {8 * FIELDS * VARIABLES}, 0, 0, 1, {DATA});
        insert into raw_context (thread_id, code_bias, mapping_id, region_id)
            select 1 + n % {PROCESSES}, 0, 1, 1 + n % {REGIONS} from {numbers(3 * PROCESSES)};
        insert into raw_symbol (binary_id, name, offset, size)
            select 1, {name("function")}, 16 * n, 16 from {numbers(SYMBOLS)};
        insert into raw_instruction (binary_id, offset, mode, symbol_id, srcline)
            select 1, 16 * n, 2, n, {name("file")} || '.c:1' from {numbers(SYMBOLS)};
        insert into raw_type (name, size, digest)
            select {name("struct s")}, {8 * FIELDS}, n from {numbers(TYPES)};
        insert into raw_field (type_id, offset, size, name, type)
            select id, 8 * (n - 1), 8, {name("field")}, 'long' from raw_type, {numbers(FIELDS)};
        insert into raw_variable (binary_id, address, size, name, type_id)
            select 1, {8 * FIELDS} * (n - 1), {8 * FIELDS}, {name("variable")}, 1 + n % {TYPES}
            from {numbers(VARIABLES)};
        insert into raw_data_source (mem) select 'level ' || n from {numbers(LEVELS)};
        insert into raw_site (event_id, instruction_id, data_source_id, op, samples, cost,
                              period_cost)
            select 1 + (n - 1) % {events}, 1 + (n - 1) / {events}, 1 + n % {LEVELS}, 1, 0, 0, 0
            from {numbers(events * SYMBOLS)};
        insert into raw_latency (event_id, weight, samples, period)
            select 1 + (n - 1) % {events}, 1 + n * n / {20 * events * events}, 0, 0
            from {numbers(events * WEIGHTS)};
        insert into raw_sample (site_id, latency_id, context_id, addr, period, cpu, time_ns)
            select 1 + n % {events} + {events} * {skewed(SYMBOLS, 7919)},
                   1 + n % {events} + {events} * {skewed(WEIGHTS, 104729)},
                   1 + {skewed(3 * PROCESSES, 611953)},
                   {DATA} + 8 * ({FIELDS} * {skewed(VARIABLES, 15013)} + {skewed(FIELDS, 350377)}),
                   100, n % 4, 1000000000 + 1000 * n
            from {numbers(samples)};
        update raw_site set (samples, cost, period_cost) = (t.samples, t.cost, 100.0 * t.cost)
        from (select site_id, count(*) as samples, sum(weight) as cost
              from raw_sample join raw_latency l on l.id = latency_id group by 1) t
        where site_id = id;
        update raw_latency set (samples, period) = (t.samples, 100 * t.samples)
        from (select latency_id, count(*) as samples from raw_sample group by 1) t
        where latency_id = id;
        commit;""")
    return path
