-- What users query; see docs/reference/sql.md. Nothing here needs more than SQLite 3.34.
-- views.c fills in the words that start with $. The columns of `samples` are in columns.def.

-- An instruction as the place of a call: `function file:line`, the function, or binary+offset.
CREATE VIEW raw_call AS SELECT i.id, coalesce(
    iif(i.user_srcline IS NULL, coalesce(i.inlined, y.name) || ' ' || i.srcline,
        coalesce(i.user_inlined, y.name) || ' ' || i.user_srcline),
    y.name,
    b.name || printf('+0x%x', i.offset)) AS place,
    iif(iif(i.user_srcline IS NULL, i.inlined, i.user_inlined) NOT NULL,
        y.name || ' ' || i.outer_srcline, NULL) AS outer_place -- If that function is inlined.
FROM raw_instruction i
LEFT JOIN ( -- Without what a compiler appends to a piece or a copy of a function.
    SELECT id, iif(name GLOB '*.cold' OR name GLOB '*.[a-z]*.[0-9]',
                   substr(name, 1, instr(name, '.') - 1), name) AS name
    FROM raw_symbol) y ON y.id = i.symbol_id
LEFT JOIN raw_binary b ON b.id = i.binary_id;

-- The calls that made an allocation, the innermost first.
CREATE VIEW raw_alloc_path AS SELECT s.id, (
    SELECT group_concat(place, ' < ') FROM (
        SELECT (SELECT place || coalesce(' < ' || outer_place, '') FROM raw_call
                WHERE id = c.instruction_id) AS place
        FROM raw_alloc_call c WHERE c.alloc_stack_id = s.id ORDER BY depth)) AS path
FROM raw_alloc_stack s;

-- Where a sample's address lies in the type of its range or variable. Its object's type has
-- the name that the array was allocated by, so it counts only where the instruction gives none.
CREATE VIEW raw_placed AS SELECT s.id, s.site_id, r.start AS range_start, v.name AS variable,
    t.id AS type_id,
    iif(r.type_id, s.addr - r.start,
        iif(v.type_id, s.addr - m.bias - v.address, s.addr - o.start)) % t.size AS offset
FROM raw_sample s
LEFT JOIN raw_range r ON r.start = (SELECT max(start) FROM raw_range WHERE start <= s.addr)
    AND s.addr <= r.last
LEFT JOIN raw_context c ON c.id = s.context_id
LEFT JOIN raw_mapping m ON m.id = c.mapping_id
LEFT JOIN raw_variable v ON v.binary_id = m.binary_id AND s.addr - m.bias - v.address < v.size
    AND v.address = (SELECT max(address) FROM raw_variable
                     WHERE binary_id = m.binary_id AND address <= s.addr - m.bias)
LEFT JOIN raw_object o ON o.id = s.object_id
    AND NOT EXISTS (SELECT 1 FROM raw_access WHERE site_id = s.site_id)
LEFT JOIN raw_type t ON t.id = coalesce(r.type_id, v.type_id, o.type_id);

-- The same, within an array of structs in that type, and within one in its elements.
CREATE VIEW raw_placed_in_array AS SELECT p.id, p.site_id, coalesce(e.id, p.type_id) AS type_id,
    coalesce((p.offset - f.offset) % e.size, p.offset) AS offset
FROM raw_placed p
LEFT JOIN raw_field f ON f.type_id = p.type_id AND f.offset + f.size > p.offset AND f.offset =
    (SELECT max(offset) FROM raw_field WHERE type_id = p.type_id AND offset <= p.offset)
LEFT JOIN raw_type e ON e.id = f.element_id;

CREATE VIEW raw_placed_in_arrays AS SELECT p.id, p.site_id, coalesce(e.id, p.type_id) AS type_id,
    coalesce((p.offset - f.offset) % e.size, p.offset) AS offset
FROM raw_placed_in_array p
LEFT JOIN raw_field f ON f.type_id = p.type_id AND f.offset + f.size > p.offset AND f.offset =
    (SELECT max(offset) FROM raw_field WHERE type_id = p.type_id AND offset <= p.offset)
LEFT JOIN raw_type e ON e.id = f.element_id;

-- The address goes first. The instruction may know which bit-field, or which member of a union.
CREATE VIEW raw_typed AS SELECT p.id, coalesce(p.type_id, a.type_id) AS type_id,
    iif(p.type_id, p.offset, a.offset) AS offset,
    iif(p.type_id IS NULL OR (a.type_id = p.type_id AND a.offset = p.offset), a.field,
        (SELECT iif(p.offset - offset < max(size, 1), name, NULL) FROM raw_field
         WHERE type_id = p.type_id AND offset <= p.offset ORDER BY offset DESC LIMIT 1)) AS field
FROM raw_placed_in_arrays p LEFT JOIN raw_access a ON a.site_id = p.site_id;

-- What a sample costs, by its event and its latency. A tick costs the nanoseconds that it stands
-- for, and any other sample its weight, or 1 without one. schema/cost.h says the same in C.
CREATE VIEW raw_event_rate AS SELECT id, name, scale, ticks, iif(ticks, 1.0, scale) AS cost_scale
FROM (SELECT *, source IN ($TICKING_SOURCES) AS ticks FROM raw_event);

CREATE VIEW raw_rate AS SELECT l.id, l.event_id, e.name AS event, l.weight, l.samples, l.period,
    e.scale, e.cost_scale,
    iif(e.ticks, 0, coalesce(l.weight, 1)) AS cost_per_sample,
    e.ticks AS cost_per_period,
    iif(e.ticks, 1, coalesce(l.weight, 1)) AS period_weight,
    iif(e.ticks, l.weight, 1) AS period_per_access
FROM raw_latency l JOIN raw_event_rate e ON e.id = l.event_id;

-- A finished recording has a quicker view with the same rows: see flat.sql.
CREATE VIEW samples AS SELECT
$SAMPLE_COLUMNS
FROM raw_sample s;

-- All of the target's CPU time: the samples that are ticks, and the ticks that are no samples.
CREATE VIEW ticks AS SELECT k.time_ns, k.cpu, t.pid, t.tid, t.comm, y.name AS sym, b.name AS dso,
    i.srcline, i.offset + c.code_bias AS ip, k.period AS ns, x.skipped, x.faulted
FROM (SELECT site_id, context_id, period, cpu, time_ns FROM raw_sample
      UNION ALL SELECT site_id, context_id, period, cpu, time_ns FROM raw_tick) k
JOIN raw_site x ON x.id = k.site_id
JOIN raw_event_rate e ON e.id = x.event_id AND e.ticks
LEFT JOIN raw_instruction i ON i.id = x.instruction_id
LEFT JOIN raw_symbol y ON y.id = i.symbol_id
LEFT JOIN raw_binary b ON b.id = i.binary_id
LEFT JOIN raw_context c ON c.id = k.context_id
LEFT JOIN raw_thread t ON t.id = c.thread_id;

CREATE VIEW registers AS SELECT * FROM raw_registers;

CREATE VIEW regions AS SELECT name AS region, path AS region_path, count, elapsed_ns,
    1.0 * elapsed_ns / count AS mean_ns, min_ns, max_ns, marker_ns
FROM raw_region;

CREATE VIEW stacks AS WITH RECURSIVE chain (stack_id, depth, caller_id, instruction_id) AS (
    SELECT id, 1, caller_id, instruction_id FROM raw_frame
    WHERE id IN (SELECT frame_id FROM raw_sample)
    UNION ALL
    SELECT stack_id, depth + 1, f.caller_id, f.instruction_id
    FROM chain JOIN raw_frame f ON f.id = chain.caller_id)
SELECT stack_id, depth, y.name AS sym, b.name AS dso, i.srcline, i.inlined, i.outer_srcline
FROM chain JOIN raw_instruction i ON i.id = instruction_id
LEFT JOIN raw_symbol y ON y.id = i.symbol_id
LEFT JOIN raw_binary b ON b.id = i.binary_id;

CREATE VIEW layouts AS SELECT t.id AS data_type_id, t.name AS data_type, t.size AS type_size,
    f.name AS data_field, f.offset, f.size, f.type AS field_type, f.element_id AS element_type_id
FROM raw_type t JOIN raw_field f ON f.type_id = t.id;

CREATE VIEW layout_members AS SELECT t.id AS data_type_id, t.name AS data_type,
    m.name AS data_field, m.field_offset AS offset, m.bit_offset, m.bits, m.type AS field_type
FROM raw_type t JOIN raw_member m ON m.type_id = t.id;

CREATE VIEW cpus AS SELECT cpu, core, socket, node FROM raw_cpu;

CREATE VIEW events AS SELECT name AS event, source, pmu, min_latency, scale,
    (SELECT coalesce(sum(samples), 0) FROM raw_latency WHERE event_id = e.id) AS samples
FROM raw_event e;

CREATE VIEW tracepoints AS SELECT h.id, h.time_ns, h.cpu, t.pid, t.tid, t.comm, e.name AS event,
    h.fields
FROM raw_hit h JOIN raw_event e ON e.id = h.event_id LEFT JOIN raw_thread t ON t.id = h.thread_id;

CREATE VIEW by_tracepoint AS SELECT e.name AS event, t.hits, t.field_table
FROM raw_tracepoint t JOIN raw_event e ON e.id = t.event_id;

CREATE VIEW cpu_frequency AS SELECT time_ns, cpu,
    coalesce(mhz, (SELECT value FROM meta WHERE key = 'cpu_mhz')) AS mhz
FROM raw_frequency;

CREATE VIEW faults AS SELECT f.id, f.time_ns, t.pid, t.tid, t.comm, y.name AS sym, b.name AS dso,
    i.srcline, f.addr, m.region AS data_region, m.name AS data_map,
    (SELECT place FROM raw_call WHERE id = o.instruction_id) AS alloc_site, o.size AS alloc_size,
    f.period, f.duration_ns
FROM raw_fault f
LEFT JOIN raw_thread t ON t.id = f.thread_id
LEFT JOIN raw_instruction i ON i.id = f.instruction_id
LEFT JOIN raw_symbol y ON y.id = i.symbol_id
LEFT JOIN raw_binary b ON b.id = i.binary_id
LEFT JOIN raw_mapping m ON m.id = f.mapping_id
LEFT JOIN raw_object o ON o.id = f.object_id;

CREATE VIEW skipped AS SELECT e.name AS event, k.reason, k.samples, k.cost
FROM raw_skipped k LEFT JOIN raw_event e ON e.id = k.event_id;

CREATE VIEW binaries AS SELECT name AS dso, path, build_id, problem,
    coalesce(100.0 * u.cost / (SELECT sum(cost) FROM raw_site), 0) AS unnamed_percent
FROM raw_binary b LEFT JOIN (
    SELECT binary_id, sum(cost) AS cost FROM raw_site JOIN raw_instruction i ON i.id = instruction_id
    WHERE symbol_id IS NULL GROUP BY 1) u ON u.binary_id = b.id;

-- The summaries read totals, not samples, so their time does not grow with the recording's length.

CREATE VIEW by_symbol AS SELECT e.name AS event, y.name AS sym, b.name AS dso,
    sum(x.samples) AS samples, sum(x.cost) AS cost,
    sum(x.period_cost) * e.cost_scale AS est_cost
FROM (SELECT event_id, binary_id, symbol_id, sum(samples) AS samples, sum(cost) AS cost,
             sum(period_cost) AS period_cost
      FROM raw_site JOIN raw_instruction i ON i.id = instruction_id
      WHERE samples GROUP BY 3, 2, 1) x
JOIN raw_event_rate e ON e.id = x.event_id
LEFT JOIN raw_symbol y ON y.id = x.symbol_id
LEFT JOIN raw_binary b ON b.id = x.binary_id
GROUP BY e.id, y.name, b.name;

CREATE VIEW by_line AS SELECT e.name AS event, x.srcline, x.srcfile, y.name AS sym, b.name AS dso,
    sum(x.samples) AS samples, sum(x.cost) AS cost, sum(x.period_cost) * e.cost_scale AS est_cost
FROM (SELECT event_id, binary_id, symbol_id, srcline, srcfile, sum(samples) AS samples,
             sum(cost) AS cost, sum(period_cost) AS period_cost
      FROM raw_site JOIN raw_instruction i ON i.id = instruction_id
      WHERE samples GROUP BY 3, 4, 5, 2, 1) x
JOIN raw_event_rate e ON e.id = x.event_id
LEFT JOIN raw_symbol y ON y.id = x.symbol_id
LEFT JOIN raw_binary b ON b.id = x.binary_id
GROUP BY e.id, x.srcline, x.srcfile, y.name, b.name;

CREATE VIEW by_level AS SELECT e.name AS event, d.mem, sum(x.samples) AS samples,
    sum(x.cost) AS cost,
    sum(x.period_cost) * e.cost_scale AS est_cost
FROM (SELECT event_id, data_source_id, sum(samples) AS samples, sum(cost) AS cost,
             sum(period_cost) AS period_cost FROM raw_site WHERE samples GROUP BY 2, 1) x
JOIN raw_event_rate e ON e.id = x.event_id
LEFT JOIN raw_data_source d ON d.id = x.data_source_id
GROUP BY e.id, d.mem;

CREATE VIEW by_weight AS SELECT event, weight, sum(samples) AS samples,
    sum(cost_per_sample * samples + cost_per_period * period) AS cost,
    total(period) * scale / period_per_access AS accesses
FROM raw_rate WHERE samples
GROUP BY event_id, weight;

-- These two depend on addresses, and so read the samples.

CREATE VIEW by_data AS SELECT event, data_region, data_map, data_sym, data_range, alloc_site,
    count(*) AS samples, sum(cost) AS cost, sum(est_cost) AS est_cost
FROM samples GROUP BY 1, 2, 3, 4, 5, 6;

CREATE VIEW by_field AS SELECT event, data_type, data_field,
    count(*) AS samples, sum(cost) AS cost, sum(est_cost) AS est_cost
FROM samples GROUP BY 1, 2, 3;
