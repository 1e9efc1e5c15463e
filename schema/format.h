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

/* How much a temporary recording must hold of each sample, for the one report that reads it. */
enum sample_detail {
    DETAIL_ALL,
    DETAIL_BARE,        /* Its site, latency and period. */
    DETAIL_TOTALS,      /* No row: it is only counted. */
    DETAIL_CODE_TOTALS, /* And its site has no data source, so there are several times fewer. */
};

#define DEFAULT_RECORDING "memrec.db"
#define RANK_RECORDING(rank) "memrec.rank" rank ".db"

/* tables.sql. */
extern const char schema_tables_sql[];
