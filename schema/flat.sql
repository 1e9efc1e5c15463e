-- Fills the tables that spare the `samples` view its subqueries; flat.c creates them. They count
-- only while raw_flat_valid has its row. A trigger deletes that when what they came from changes,
-- and another then empties them.
--
-- $VALUES(x) is the columns of raw_flat_x, as columns.def derives them from a sample `s`.
-- $INPUTS(x) is the columns of a raw_ table that they depend on.
-- first_alike(id, group, value...) is the first id that came with those values in that group. So
-- names are stored once, under the id of one site, sample or object that has them.

INSERT INTO raw_flat_site SELECT site_id, code_id, kind_id, data_id, $VALUES(site) FROM (
    SELECT raw_site.id AS site_id,
        first_alike(raw_site.id, 'code', $INPUTS(code)) AS code_id,
        first_alike(raw_site.id, 'kind', $INPUTS(kind)) AS kind_id,
        iif(a.site_id, -first_alike(a.site_id, 'access', a.type_id, a.offset, a.field), NULL)
            AS data_id
    FROM raw_site
    LEFT JOIN raw_instruction ON raw_instruction.id = raw_site.instruction_id
    LEFT JOIN raw_access a ON a.site_id = raw_site.id) s;

INSERT INTO raw_flat_code SELECT site_id, $VALUES(code)
FROM (SELECT id AS site_id FROM raw_flat_site WHERE code_id = id) s;

INSERT INTO raw_flat_kind SELECT site_id, $VALUES(kind)
FROM (SELECT id AS site_id FROM raw_flat_site WHERE kind_id = id) s;

INSERT INTO raw_flat_latency SELECT latency_id, $VALUES(latency)
FROM (SELECT id AS latency_id FROM raw_latency) s;

INSERT INTO raw_flat_context SELECT context_id, code_bias, $VALUES(context)
FROM (SELECT id AS context_id, code_bias FROM raw_context) s;

-- The samples whose address tells something. The others' data is their site's. The inner query
-- only spares raw_placed most of them; its LIMIT spares a recording without such data the scan.
INSERT INTO raw_flat_sample SELECT p.id,
    first_alike(p.id, 'place', p.range_start, p.variable, p.type_id, p.offset, x.data_id)
FROM raw_placed p LEFT JOIN raw_flat_site x ON x.id = p.site_id
WHERE coalesce(p.range_start, p.variable, p.type_id) NOT NULL AND p.id IN (
    SELECT id FROM raw_sample
    WHERE context_id IN (SELECT c.id FROM raw_context c JOIN raw_mapping m ON m.id = c.mapping_id
                         WHERE m.binary_id IN (SELECT binary_id FROM raw_variable))
    OR addr BETWEEN (SELECT min(start) FROM raw_range) AND (SELECT max(last) FROM raw_range)
    OR object_id IN (SELECT id FROM raw_object WHERE type_id)
        AND NOT EXISTS (SELECT 1 FROM raw_access WHERE site_id = raw_sample.site_id)
    LIMIT -(EXISTS (SELECT 1 FROM raw_variable) OR EXISTS (SELECT 1 FROM raw_range)
            OR EXISTS (SELECT 1 FROM raw_object WHERE type_id)));

INSERT INTO raw_flat_data SELECT s.id, $VALUES(data)
FROM raw_flat_sample p CROSS JOIN raw_sample s ON s.id = p.id WHERE p.data_id = p.id;

INSERT INTO raw_flat_data (id, data_type, data_field, data_type_offset, data_type_id)
SELECT x.data_id, t.name, a.field, a.offset, a.type_id
FROM raw_flat_site x JOIN raw_access a ON a.site_id = x.id LEFT JOIN raw_type t ON t.id = a.type_id
WHERE x.data_id = -x.id;

INSERT INTO raw_flat_object SELECT object_id, alloc_id, $VALUES(object) FROM (
    SELECT id AS object_id, first_alike(id, 'alloc', $INPUTS(alloc)) AS alloc_id FROM raw_object) s;

INSERT INTO raw_flat_alloc SELECT object_id, $VALUES(alloc)
FROM (SELECT id AS object_id FROM raw_flat_object WHERE alloc_id = id) s;

-- The + spares a recording without call chains the scan.
INSERT INTO raw_flat_frame SELECT frame_id, $VALUES(frame)
FROM (SELECT id AS frame_id FROM raw_frame WHERE +id IN (SELECT frame_id FROM raw_sample)) s;

DROP TABLE IF EXISTS main.raw_flat_valid;
CREATE TABLE main.raw_flat_valid AS SELECT 1 AS valid;
