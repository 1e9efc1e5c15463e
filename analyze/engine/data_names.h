/* The names that a sample's data can have, from the most specific to the least. */
#pragma once

/* The keys, in the order of the enum below. */
#define DATA_NAME_KEYS "data_type,data_field,data_range,data_sym,alloc_site,data_region"

enum data_name {
    DATA_TYPE,
    DATA_FIELD,
    DATA_RANGE,
    DATA_VARIABLE,
    DATA_ALLOCATION,
    DATA_REGION,
    DATA_NAMES,
};
