-- How a recording is stored. Users query views.sql; these tables serve speed and size.
--
-- A sample is a few integers. What repeats between samples is interned in three tables:
--   site     what ran and what served it; the same in every process
--   latency  how long it took
--   context  where it ran: the thread and its address space
-- The writer forgets old combinations to bound its memory, so equal rows may occur under several
-- ids. Ids are dense and start at 1. Addresses are 64-bit patterns; NULL is "not measured".

CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;

CREATE TABLE raw_event (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    source TEXT NOT NULL,       -- timer, pebs, ibs, spe, power or other
    pmu TEXT,
    min_latency INTEGER,        -- the threshold below which accesses were not sampled
    -- Turns a period into accesses. Timer: core cycles a nanosecond. Others: enabled / running.
    scale REAL NOT NULL DEFAULT 1
);

-- Samples and ticks that are counted and not stored; schema/sample.h lists the reasons.
CREATE TABLE raw_skipped (
    event_id INTEGER NOT NULL,
    reason TEXT NOT NULL,
    samples INTEGER NOT NULL,
    cost INTEGER,
    PRIMARY KEY (event_id, reason)
) WITHOUT ROWID;

CREATE TABLE raw_cpu (cpu INTEGER PRIMARY KEY, core INTEGER, socket INTEGER, node INTEGER);

-- The NUMA nodes of physical memory. The ranges do not overlap.
CREATE TABLE raw_memory (start INTEGER PRIMARY KEY, last INTEGER NOT NULL, node INTEGER NOT NULL);

-- A thread under one name in one address space: an exec or a new name starts a new row.
CREATE TABLE raw_thread (
    id INTEGER PRIMARY KEY,
    address_space INTEGER,      -- tells apart processes that had the same pid
    pid INTEGER,
    tid INTEGER,
    comm TEXT,
    host TEXT,                  -- these two only in a merge; else see meta's hostname and rank
    rank INTEGER
);

CREATE TABLE raw_binary (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,         -- as reports show it: libc.so.6, [kernel.kallsyms], [vdso]
    path TEXT NOT NULL,
    build_id TEXT,
    problem TEXT,               -- why it gave no names; NULL if it did
    inode INTEGER,              -- these two identify a file that has no build id
    modified_ns INTEGER
);

-- Functions. Code is placed by offset: in its file or, where there is no file, by address.
-- A span is code with bounds and no symbol, and is named by its start: postgres+0x1a2b30.
CREATE TABLE raw_symbol (
    id INTEGER PRIMARY KEY,
    binary_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    offset INTEGER NOT NULL,
    size INTEGER NOT NULL,
    replaced INTEGER NOT NULL DEFAULT 0 -- for a span of compiled code: other code took its place
);

CREATE TABLE raw_instruction (
    id INTEGER PRIMARY KEY,
    binary_id INTEGER,          -- NULL outside every known mapping
    offset INTEGER,
    mode INTEGER NOT NULL,      -- enum cpu_mode
    symbol_id INTEGER,
    srcfile TEXT,               -- the whole path
    srcline TEXT,               -- file.c:12
    inlined TEXT,               -- the innermost inlined function, whose line srcline is
    outer_srcline TEXT,         -- the line of the symbol's own function: srcline unless inlined
    -- Only for code inlined from a standard library: the innermost place that is not in one.
    user_inlined TEXT,
    user_srcline TEXT,
    access_size INTEGER,        -- in bytes
    updates INTEGER,            -- whether it, or one just after it, stores where it loads
    span_id INTEGER,            -- in raw_symbol: the code around it, if no symbol had named that
    has_own_line INTEGER        -- whether srcline or user_srcline is outside standard libraries
);

CREATE TABLE raw_mapping (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,         -- as reports show it: libc.so.6, [heap], anon
    path TEXT NOT NULL,
    region TEXT NOT NULL,       -- heap, stack, anon, file, shared or kernel
    start INTEGER NOT NULL,
    size INTEGER NOT NULL,
    offset INTEGER NOT NULL,    -- of `start` in the backing object
    device INTEGER,
    inode INTEGER,
    shared INTEGER NOT NULL,
    binary_id INTEGER,          -- whose variables lie here
    bias INTEGER,               -- addr - bias is an address in raw_variable; never overflows
    code_start INTEGER,         -- where the binary's code was mapped, and from which offset:
    code_offset INTEGER         -- they give the bias once a missing binary is found
);

-- The address ranges that the user named. They do not overlap, nor span 2^63.
CREATE TABLE raw_range (
    start INTEGER PRIMARY KEY,
    last INTEGER NOT NULL,      -- the address of the last byte
    name TEXT NOT NULL,
    type TEXT,                  -- of the elements, as the user spelled it
    type_id INTEGER
);

-- The variables that samples fell in. Those of one binary do not overlap. A thread-local
-- variable's address is 2^62 plus its offset in the binary's block.
CREATE TABLE raw_variable (
    binary_id INTEGER NOT NULL,
    address INTEGER NOT NULL,
    size INTEGER NOT NULL,
    name TEXT NOT NULL,
    type_id INTEGER,            -- of an array, its elements'
    PRIMARY KEY (binary_id, address)
) WITHOUT ROWID;

-- The types that samples fell in. A type that several binaries define alike has one row.
CREATE TABLE raw_type (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    size INTEGER NOT NULL,
    digest TEXT NOT NULL        -- of the name and the layout
);

-- A type's fields, with nested structs spelled out. They do not overlap.
CREATE TABLE raw_field (
    type_id INTEGER NOT NULL,
    offset INTEGER NOT NULL,
    size INTEGER NOT NULL,      -- 0 for a flexible array
    name TEXT NOT NULL,
    type TEXT,                  -- NULL if members share the field
    element_id INTEGER,         -- of an array of structs: the type that its samples go to
    PRIMARY KEY (type_id, offset)
) WITHOUT ROWID;

-- The bit-fields, or members of a union, that share a field.
CREATE TABLE raw_member (
    type_id INTEGER NOT NULL,
    field_offset INTEGER NOT NULL,
    position INTEGER NOT NULL,
    name TEXT NOT NULL,
    type TEXT NOT NULL,
    bit_offset INTEGER NOT NULL, -- from the start of the type
    bits INTEGER NOT NULL,
    PRIMARY KEY (type_id, field_offset, position)
) WITHOUT ROWID;

-- What a site accesses, as far as its instruction tells.
CREATE TABLE raw_access (
    site_id INTEGER PRIMARY KEY,
    type_id INTEGER NOT NULL,
    offset INTEGER,             -- NULL if the field varies
    field TEXT                  -- a field's name, or a member's
);

-- The machine code of sampled functions.
CREATE TABLE raw_code (
    symbol_id INTEGER PRIMARY KEY,
    address INTEGER NOT NULL,   -- at link time, if that is known
    is_32_bit INTEGER NOT NULL,
    bytes BLOB NOT NULL
);

-- The source files of hot functions, as they were when the binary was built.
CREATE TABLE raw_source (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL,
    checksum TEXT NOT NULL      -- SHA-256, in hexadecimal
);

-- The source line of a function's code from this offset in it on.
CREATE TABLE raw_code_line (
    symbol_id INTEGER NOT NULL,
    offset INTEGER NOT NULL,
    srcline TEXT,
    text TEXT,                  -- only with --keep-source
    source_id INTEGER,          -- NULL if the file was missing, or newer than the binary
    line INTEGER,
    PRIMARY KEY (symbol_id, offset)
) WITHOUT ROWID;

-- The allocations that samples fell in. Here and in raw_frame, a call is placed by its last byte.
CREATE TABLE raw_object (
    id INTEGER PRIMARY KEY,
    instruction_id INTEGER NOT NULL,
    start INTEGER NOT NULL,
    size INTEGER NOT NULL,
    alloc_stack_id INTEGER,
    type_id INTEGER             -- of the elements, if it is a Fortran array
);

-- The stacks of calls that made those allocations. An object's instruction is one of its calls.
CREATE TABLE raw_alloc_stack (
    id INTEGER PRIMARY KEY
);

CREATE TABLE raw_alloc_call (
    alloc_stack_id INTEGER NOT NULL,
    depth INTEGER NOT NULL,     -- 1 for the call of the allocator
    instruction_id INTEGER NOT NULL,
    may_be_site INTEGER NOT NULL, -- it is in a library's function, perhaps in inlined code
    PRIMARY KEY (alloc_stack_id, depth)
) WITHOUT ROWID;

-- The calls that led to samples, as a tree. A caller's id is lower than its callees'.
CREATE TABLE raw_frame (
    id INTEGER PRIMARY KEY,
    caller_id INTEGER,
    instruction_id INTEGER NOT NULL
);

-- The regions that programs marked: a name within its parent. Times are net of marker_ns.
CREATE TABLE raw_region (
    id INTEGER PRIMARY KEY,
    parent_id INTEGER,
    name TEXT NOT NULL,
    path TEXT NOT NULL,         -- outer/inner
    count INTEGER NOT NULL DEFAULT 0,
    elapsed_ns INTEGER,
    min_ns INTEGER,
    max_ns INTEGER,
    marker_ns INTEGER
);

CREATE TABLE raw_data_source (
    id INTEGER PRIMARY KEY,
    data_src INTEGER,           -- NULL for a level inferred from latency
    mem TEXT,
    snoop TEXT,
    tlb TEXT,
    locked TEXT,
    blocked TEXT
);

CREATE TABLE raw_site (
    id INTEGER PRIMARY KEY,
    event_id INTEGER NOT NULL,
    instruction_id INTEGER NOT NULL,
    data_source_id INTEGER,
    op INTEGER,                 -- enum access_op
    writes INTEGER,
    addr_origin INTEGER,        -- enum addr_origin
    data_page_size INTEGER,
    code_page_size INTEGER,
    simd TEXT,
    exact INTEGER,              -- whether the instruction is the one that made the access
    -- Totals of the site's samples, committed with them.
    samples INTEGER NOT NULL,
    cost INTEGER NOT NULL,
    period_cost REAL NOT NULL,  -- sum(cost * period); sum(cost) for the timer
    skipped TEXT,               -- for a site of raw_tick, which has no samples: the reason
    weight_note TEXT,           -- why the latency probe gave no weight
    faulted INTEGER             -- for ticks: whether they were spent on a page fault of user code
);

CREATE TABLE raw_latency (
    id INTEGER PRIMARY KEY,
    event_id INTEGER NOT NULL,
    weight INTEGER,
    ins_lat INTEGER,
    p_stage_cyc INTEGER,
    issue_lat INTEGER,
    translation_lat INTEGER,
    -- Totals of the samples with this row, committed with them.
    samples INTEGER NOT NULL,
    period INTEGER NOT NULL,
    new_timing INTEGER          -- of a weight from the probe: 0 if an earlier sample has it too
);

CREATE TABLE raw_context (
    id INTEGER PRIMARY KEY,
    thread_id INTEGER NOT NULL,
    code_bias INTEGER NOT NULL, -- ip = raw_instruction.offset + code_bias; never overflows
    mapping_id INTEGER,         -- of the data address
    cgroup TEXT,
    region_id INTEGER
);

-- In time order. The columns that reports read most come first: SQLite parses a row from the left.
CREATE TABLE raw_sample (
    id INTEGER PRIMARY KEY,
    site_id INTEGER,
    latency_id INTEGER,
    context_id INTEGER,
    addr INTEGER,
    period INTEGER,             -- timer: the nanoseconds that the tick stands for
    cpu INTEGER,
    time_ns INTEGER,
    phys_addr INTEGER,
    object_id INTEGER,
    frame_id INTEGER            -- the innermost caller
);

-- Where the latency probe gave a sample the address of an earlier execution: how much earlier.
CREATE TABLE raw_address_age (sample_id INTEGER PRIMARY KEY, age_us INTEGER NOT NULL);

-- The target's clock ticks that are no samples, in time order. With the timer's samples they make
-- up its CPU time. One at no access is placed where it landed, and one after a prefetch at that.
CREATE TABLE raw_tick (
    id INTEGER PRIMARY KEY,
    site_id INTEGER,
    context_id INTEGER,
    addr INTEGER,
    period INTEGER,
    cpu INTEGER,
    time_ns INTEGER,
    frame_id INTEGER
);

-- One in `period` of the page faults of user code.
CREATE TABLE raw_fault (
    id INTEGER PRIMARY KEY,
    instruction_id INTEGER NOT NULL,
    thread_id INTEGER NOT NULL,
    mapping_id INTEGER,
    object_id INTEGER,
    addr INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    period INTEGER NOT NULL,
    duration_ns INTEGER         -- elapsed, in the kernel's handler; NULL if the end was not sampled
);

-- What some of the ticks at an access showed of the loop around it.
CREATE TABLE raw_loop_tick (
    id INTEGER PRIMARY KEY,
    instruction_id INTEGER NOT NULL,
    stride INTEGER,             -- from one round's address to the next, if that is constant
    rounds_left INTEGER,        -- NULL if data decides when the loop ends
    goes_on INTEGER,            -- whether it has more left than that, and was followed no further
    rounds INTEGER,             -- since the thread's previous tick; negative if the loop began again
    period INTEGER NOT NULL     -- the nanoseconds since that tick
);

-- The writer adds a column for each sampled register.
CREATE TABLE raw_registers (sample_id INTEGER PRIMARY KEY);

-- The events that are tracepoints. The writer adds a table for each, with a column for each field.
CREATE TABLE raw_tracepoint (
    event_id INTEGER PRIMARY KEY,
    field_table TEXT,           -- NULL if an imported file lacks the format
    hits INTEGER NOT NULL
);

-- In time order.
CREATE TABLE raw_hit (
    id INTEGER PRIMARY KEY,
    event_id INTEGER NOT NULL,
    time_ns INTEGER,
    cpu INTEGER,
    thread_id INTEGER,
    fields TEXT                 -- name=value name=value..., for reading
);

-- A CPU's frequency from this time on.
CREATE TABLE raw_frequency (
    cpu INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    mhz REAL,                   -- NULL stands for the average, meta's cpu_mhz
    origin TEXT NOT NULL,       -- tracepoint, sysfs or average
    PRIMARY KEY (cpu, time_ns)
) WITHOUT ROWID;
