"""Finished recordings that are large enough to have flat tables, and that fill every column."""
import shutil

from harness import FIXTURES, memrec
from report_inputs import edit, write_recording

# The fixture's program has heap objects, call stacks, regions, and types by code and by variable.
# These add types by range and by object.
MORE_SAMPLES = """
    with recursive n (n) as (select 1 union all select n + 1 from n where n < 2500)
    insert into raw_sample
    select null, site_id, latency_id, context_id, addr + n % 7 * 8, period + n % 5, n % 3,
        time_ns + n, iif(n % 4, 4096 * n, null), object_id, frame_id
    from n join raw_sample on id = 1 + n * 7919 % (select max(id) from raw_sample);
    insert into raw_memory values (0, 3999999, 0), (5000000, 9999999, 1);
    insert into raw_range select min(addr), min(addr) + 4000000, 'first', null,
        (select max(id) from raw_type where size > 8) from raw_sample where object_id;"""
MORE_NAMES = """
    insert into raw_alloc_stack values (1);
    insert into raw_alloc_call select 1, id, instruction_id, 0 from raw_frame limit 3;
    update raw_object set alloc_stack_id = 1;
    update raw_context set cgroup = '/10' where id % 2;
    update raw_site set weight_note = 'late', faulted = id % 2, data_page_size = 4096,
        code_page_size = 1 << 21 where id % 3 = 0;
    update raw_latency set new_timing = id % 2, p_stage_cyc = id % 3, translation_lat = id % 4;
    update raw_data_source set tlb = 'L1 hit', blocked = 'Data', locked = 'No' where id % 2;
    insert into raw_object (id, instruction_id, start, size, type_id)
    select 9000, 1, 0x10000000, 1 << 20, max(id) from raw_type where size > 8;
    insert into raw_site (id, event_id, instruction_id, samples, cost, period_cost)
    values (900, 1, 1, 0, 0, 0);
    update raw_sample set object_id = 9000, addr = 0x10000000 + 8 * id,
        site_id = iif(id % 2, site_id, 900) where id between 100 and 140;
    replace into meta values ('rank', 3);"""


def timer_recording(path):
    shutil.copy(FIXTURES / "formats/1.db", path)
    edit(path, MORE_SAMPLES)
    memrec("--resolve", path)
    edit(path, MORE_NAMES)
    memrec("--resolve", path)
    return path


def hardware_recording(path):
    edit(write_recording(path, 1, 2500), "update raw_instruction set inlined = id where id % 4 = 0")
    memrec("--resolve", path)
    return path
