"""What the source of each timed loop says of its accesses."""
import dataclasses
from typing import Optional

SEQUENTIAL, STRIDED, INDIRECT = "sequential", "strided", "indirect"
COMPUTED, CHASE, FIXED = "computed", "pointer chase", "fixed address"
LINE = 64


@dataclasses.dataclass(frozen=True)
class Facts:
    pattern: str  # Of the accesses that wait most; the other facts are about one of them.
    touched: Optional[float] = 1  # The share of the data's lines, where that is fixed.
    stride: Optional[int] = None
    bytes_each: Optional[int] = None  # Of lines, for each operation of a stream.
    others: tuple[str, ...] = ()  # The patterns of the loop's other accesses.
    is_core_bound: bool = False  # It is bound by arithmetic, branches or store forwarding.
    span: Optional[float] = None  # The share of the data that the touched lines are spread over.


def stream(element: int, touched: float = 1) -> Facts:
    return Facts(SEQUENTIAL, touched, element, element)


def busy_stream(element: int, *others: str) -> Facts:
    return Facts(SEQUENTIAL, 1, element, element, others, is_core_bound=True)


def strided(stride: int, touched: Optional[float] = None) -> Facts:
    return Facts(STRIDED, touched or LINE / stride, stride, LINE, span=1)


LOOPS = {
    "chase": Facts(CHASE),
    "chase_and_hash": Facts(CHASE),
    "tree_walk": Facts(CHASE),
    "one_set": Facts(CHASE, None),
    "hash_branch": Facts(COMPUTED, others=(FIXED,)),
    "hash_dependent": Facts(COMPUTED, others=(CHASE,)),  # It hashes the load's own result.
    "random_sum": Facts(COMPUTED),
    "random_update": Facts(COMPUTED),
    "random_store": Facts(COMPUTED),
    "mostly_hot": Facts(COMPUTED, None, others=(CHASE,)),
    "line_a_page": Facts(COMPUTED, 1 / 128, others=(CHASE,), span=1 / 2),
    "gather": Facts(INDIRECT, 1 / 2, others=(SEQUENTIAL,)),
    "sparse_product": Facts(INDIRECT, 1 / 2, others=(SEQUENTIAL,)),
    "binary_search": Facts(COMPUTED, None, others=(CHASE,)),
    "two_fields": strided(256),
    "columns": Facts(STRIDED, None),  # The stride depends on the size: see `stride_of`.
    "triad": stream(8, 1 / 4),
    "stencil": stream(8, 1 / 2),
    "float_sum": stream(4),
    "word_sum": stream(8),
    "backward_update": Facts(STRIDED, 1, LINE, LINE, (SEQUENTIAL,)),  # Every line, in turn.
    "fill": stream(8),
    "arithmetic": busy_stream(8),
    "branches": busy_stream(8, STRIDED, FIXED),  # One byte in eight.
    "forwarding": busy_stream(8),
    "false_sharing": Facts(FIXED, None),
    "true_sharing": Facts(FIXED, None),
}

MORE_LOOPS = {
    "index_chase": Facts(CHASE),
    "pair_of_lists": Facts(CHASE),
    "visit_list": Facts(CHASE),
    "page_ring": Facts(CHASE, 1 / 64, span=1),
    "bucket_lookup": Facts(INDIRECT, 1 / 2, others=(COMPUTED, FIXED)),
    "bloom_filter": Facts(COMPUTED, others=(FIXED,)),
    "two_choices": Facts(COMPUTED, others=(CHASE,)),
    "skewed_lookup": Facts(COMPUTED, None, others=(CHASE,)),
    "rare_refill": Facts(COMPUTED, None, others=(CHASE, INDIRECT)),
    "crowded_set": Facts(COMPUTED, None, others=(CHASE,)),
    "swap_cards": Facts(COMPUTED),
    "mark_bits": Facts(COMPUTED),
    "count_keys": Facts(INDIRECT, 1 / 2, others=(SEQUENTIAL,)),
    "move_sprites": strided(192),
    "digest_salaries": strided(320),
    "smooth_column": strided(328, 1),
    "vertical_line": strided(576, 1),
    "scale_and_add": stream(4, 1 / 2),
    "mask_words": stream(8),
    "dot_product": stream(8, 1 / 2),
    "running_checksum": stream(2),
    "continued_fraction": busy_stream(8),
    "stored_result": busy_stream(8, FIXED),
    "tokenize": busy_stream(4, FIXED),
    "pack_halves": busy_stream(4, FIXED),
    "neighbouring_locks": Facts(FIXED, None),
    "take_tickets": Facts(FIXED, None),
}


def stride_of(loop: str, facts: Facts, size: int) -> Optional[int]:
    return 4 << ((size // 4).bit_length() - 1) // 2 if loop == "columns" else facts.stride
