-- The tables of format 1, as released in 0.1.0. This never changes.

CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE raw_event (id INTEGER PRIMARY KEY, name TEXT NOT NULL, source TEXT NOT NULL, pmu TEXT,
    min_latency INTEGER, scale REAL NOT NULL DEFAULT 1);
CREATE TABLE raw_skipped (event_id INTEGER NOT NULL, reason TEXT NOT NULL, samples INTEGER NOT NULL,
    cost INTEGER, PRIMARY KEY (event_id, reason)) WITHOUT ROWID;
CREATE TABLE raw_cpu (cpu INTEGER PRIMARY KEY, core INTEGER, socket INTEGER, node INTEGER);
CREATE TABLE raw_memory (start INTEGER PRIMARY KEY, last INTEGER NOT NULL, node INTEGER NOT NULL);
CREATE TABLE raw_thread (id INTEGER PRIMARY KEY, address_space INTEGER, pid INTEGER, tid INTEGER,
    comm TEXT);
CREATE TABLE raw_binary (id INTEGER PRIMARY KEY, name TEXT NOT NULL, path TEXT NOT NULL, build_id
    TEXT, problem TEXT, inode INTEGER, modified_ns INTEGER);
CREATE TABLE raw_symbol (id INTEGER PRIMARY KEY, binary_id INTEGER NOT NULL, name TEXT NOT NULL,
    offset INTEGER NOT NULL, size INTEGER NOT NULL);
CREATE TABLE raw_instruction (id INTEGER PRIMARY KEY, binary_id INTEGER, offset INTEGER, mode
    INTEGER NOT NULL, symbol_id INTEGER, srcfile TEXT, srcline TEXT, inlined TEXT, outer_srcline
    TEXT, user_inlined TEXT, user_srcline TEXT, access_size INTEGER, updates INTEGER);
CREATE TABLE raw_mapping (id INTEGER PRIMARY KEY, name TEXT NOT NULL, path TEXT NOT NULL, region
    TEXT NOT NULL, start INTEGER NOT NULL, size INTEGER NOT NULL, offset INTEGER NOT NULL, device
    INTEGER, inode INTEGER, shared INTEGER NOT NULL, binary_id INTEGER, bias INTEGER, code_start
    INTEGER, code_offset INTEGER);
CREATE TABLE raw_range (start INTEGER PRIMARY KEY, last INTEGER NOT NULL, name TEXT NOT NULL, type
    TEXT, type_id INTEGER);
CREATE TABLE raw_variable (binary_id INTEGER NOT NULL, address INTEGER NOT NULL, size INTEGER NOT
    NULL, name TEXT NOT NULL, type_id INTEGER, PRIMARY KEY (binary_id, address)) WITHOUT ROWID;
CREATE TABLE raw_type (id INTEGER PRIMARY KEY, name TEXT NOT NULL, size INTEGER NOT NULL, digest
    TEXT NOT NULL);
CREATE TABLE raw_field (type_id INTEGER NOT NULL, offset INTEGER NOT NULL, size INTEGER NOT NULL,
    name TEXT NOT NULL, type TEXT, element_id INTEGER, PRIMARY KEY (type_id, offset)) WITHOUT ROWID;
CREATE TABLE raw_member (type_id INTEGER NOT NULL, field_offset INTEGER NOT NULL, position INTEGER
    NOT NULL, name TEXT NOT NULL, type TEXT NOT NULL, bit_offset INTEGER NOT NULL, bits INTEGER NOT
    NULL, PRIMARY KEY (type_id, field_offset, position)) WITHOUT ROWID;
CREATE TABLE raw_access (site_id INTEGER PRIMARY KEY, type_id INTEGER NOT NULL, offset INTEGER,
    field TEXT);
CREATE TABLE raw_code (symbol_id INTEGER PRIMARY KEY, address INTEGER NOT NULL, is_32_bit INTEGER
    NOT NULL, bytes BLOB NOT NULL);
CREATE TABLE raw_code_line (symbol_id INTEGER NOT NULL, offset INTEGER NOT NULL, srcline TEXT, text
    TEXT, PRIMARY KEY (symbol_id, offset)) WITHOUT ROWID;
CREATE TABLE raw_object (id INTEGER PRIMARY KEY, instruction_id INTEGER NOT NULL, start INTEGER NOT
    NULL, size INTEGER NOT NULL);
CREATE TABLE raw_frame (id INTEGER PRIMARY KEY, caller_id INTEGER, instruction_id INTEGER NOT NULL);
CREATE TABLE raw_region (id INTEGER PRIMARY KEY, parent_id INTEGER, name TEXT NOT NULL, path TEXT
    NOT NULL, count INTEGER NOT NULL DEFAULT 0, elapsed_ns INTEGER, min_ns INTEGER, max_ns INTEGER,
    marker_ns INTEGER);
CREATE TABLE raw_data_source (id INTEGER PRIMARY KEY, data_src INTEGER, mem TEXT, snoop TEXT, tlb
    TEXT, locked TEXT, blocked TEXT);
CREATE TABLE raw_site (id INTEGER PRIMARY KEY, event_id INTEGER NOT NULL, instruction_id INTEGER NOT
    NULL, data_source_id INTEGER, op INTEGER, writes INTEGER, addr_origin INTEGER, data_page_size
    INTEGER, code_page_size INTEGER, simd TEXT, exact INTEGER, samples INTEGER NOT NULL, cost
    INTEGER NOT NULL, period_cost REAL NOT NULL);
CREATE TABLE raw_latency (id INTEGER PRIMARY KEY, event_id INTEGER NOT NULL, weight INTEGER, ins_lat
    INTEGER, p_stage_cyc INTEGER, issue_lat INTEGER, translation_lat INTEGER, samples INTEGER NOT
    NULL, period INTEGER NOT NULL);
CREATE TABLE raw_context (id INTEGER PRIMARY KEY, thread_id INTEGER NOT NULL, code_bias INTEGER NOT
    NULL, mapping_id INTEGER, cgroup TEXT, region_id INTEGER);
CREATE TABLE raw_sample (id INTEGER PRIMARY KEY, site_id INTEGER, latency_id INTEGER, context_id
    INTEGER, addr INTEGER, period INTEGER, cpu INTEGER, time_ns INTEGER, phys_addr INTEGER,
    object_id INTEGER, frame_id INTEGER);
CREATE TABLE raw_address_age (sample_id INTEGER PRIMARY KEY, age_us INTEGER NOT NULL);
CREATE TABLE raw_registers (sample_id INTEGER PRIMARY KEY);
CREATE TABLE raw_tracepoint (event_id INTEGER PRIMARY KEY, field_table TEXT, hits INTEGER NOT NULL);
CREATE TABLE raw_hit (id INTEGER PRIMARY KEY, event_id INTEGER NOT NULL, time_ns INTEGER, cpu
    INTEGER, thread_id INTEGER, fields TEXT);
CREATE TABLE raw_frequency (cpu INTEGER NOT NULL, time_ns INTEGER NOT NULL, mhz REAL, origin TEXT
    NOT NULL, PRIMARY KEY (cpu, time_ns)) WITHOUT ROWID;
