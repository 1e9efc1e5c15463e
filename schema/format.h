/* What marks an SQLite file as a recording. */
#pragma once

enum {
    RECORDING_APPLICATION_ID = 0x6d656d72, /* "memr" */
    RECORDING_FORMAT_VERSION = 2,          /* PRAGMA user_version */
};

/* How much of the slow naming that follows a recording is wanted. Each includes those before it. */
enum late_names {
    LATE_NOTHING,
    LATE_LINES,
    LATE_TYPES,
    LATE_CODE, /* The sampled functions' instructions and source text. */
};

/* What a temporary recording leaves out, since the one report that reads it has no use for it. */
enum sample_detail {
    DETAIL_ALL = 0,
    /* A sample has only its site, latency and period. The other flags come only with this one. */
    DETAIL_BARE = 1 << 0,
    DETAIL_WITH_THREAD = 1 << 1, /* It keeps its CPU too, and a context that has only its thread. */
    DETAIL_NO_ROWS = 1 << 2,     /* It is only counted. */
    /* Its site lacks these, so there are several times fewer. */
    DETAIL_NO_DATA_SOURCE = 1 << 3,
    DETAIL_NO_CODE = 1 << 4,
};

#define DEFAULT_RECORDING "memrec.db"
#define RANK_RECORDING(rank) "memrec.rank" rank ".db"

/* tables.sql. */
extern const char schema_tables_sql[];
