/* The Power ISA's loads and stores, as tables by opcode. */
#include "arch/ppc64le/lifter.h"

enum form_flag {
    LOAD = 1 << 0,
    STORE = 1 << 1,
    GPR = 1 << 2, /* RT holds the value as memory does. */
    SIGNED = 1 << 3,
    UPDATE = 1 << 4,   /* RA receives the address. */
    ATOMIC = 1 << 5,   /* Reserves, stores conditionally, or operates in memory. */
    CLOBBERS = 1 << 6, /* RT, and RT + 1 for a wide load, become unknown. */
    MANY = 1 << 7,     /* May load any register. */
    NO_INDEX = 1 << 8, /* The RB field is a length or an operation. */
};

struct form {
    uint16_t flags;
    uint8_t size; /* 0 if it varies. */
};

/* clang-format off */
static const struct form by_opcode[64] = {
    [32] = {LOAD | GPR, 4},          [33] = {LOAD | GPR | UPDATE, 4},          /* lwz */
    [34] = {LOAD | GPR, 1},          [35] = {LOAD | GPR | UPDATE, 1},          /* lbz */
    [36] = {STORE | GPR, 4},         [37] = {STORE | GPR | UPDATE, 4},         /* stw */
    [38] = {STORE | GPR, 1},         [39] = {STORE | GPR | UPDATE, 1},         /* stb */
    [40] = {LOAD | GPR, 2},          [41] = {LOAD | GPR | UPDATE, 2},          /* lhz */
    [42] = {LOAD | GPR | SIGNED, 2}, [43] = {LOAD | GPR | SIGNED | UPDATE, 2}, /* lha */
    [44] = {STORE | GPR, 2},         [45] = {STORE | GPR | UPDATE, 2},         /* sth */
    [46] = {LOAD | MANY, 0},         [47] = {STORE, 0},                        /* lmw, stmw */
    [48] = {LOAD, 4},                [49] = {LOAD | UPDATE, 4},                /* lfs */
    [50] = {LOAD, 8},                [51] = {LOAD | UPDATE, 8},                /* lfd */
    [52] = {STORE, 4},               [53] = {STORE | UPDATE, 4},               /* stfs */
    [54] = {STORE, 8},               [55] = {STORE | UPDATE, 8},               /* stfd */
};

/* Forms whose displacement's lowest bits, those of `mask`, extend the opcode instead. */
static const struct {
    uint8_t opcode, mask, value;
    struct form form;
} aligned_forms[] = {
    {58, 3, 0, {LOAD | GPR, 8}},           /* ld */
    {58, 3, 1, {LOAD | GPR | UPDATE, 8}},  /* ldu */
    {58, 3, 2, {LOAD | GPR | SIGNED, 4}},  /* lwa */
    {62, 3, 0, {STORE | GPR, 8}},          /* std */
    {62, 3, 1, {STORE | GPR | UPDATE, 8}}, /* stdu */
    {62, 3, 2, {STORE, 16}},               /* stq */
    {56, 15, 0, {LOAD | CLOBBERS, 16}},      /* lq */
    {57, 3, 0, {LOAD, 16}},                /* lfdp */
    {57, 3, 2, {LOAD, 8}},                 /* lxsd */
    {57, 3, 3, {LOAD, 4}},                 /* lxssp */
    {61, 3, 0, {STORE, 16}},               /* stfdp */
    {61, 3, 2, {STORE, 8}},                /* stxsd */
    {61, 3, 3, {STORE, 4}},                /* stxssp */
    {61, 15, 1, {LOAD, 16}},  {61, 15, 9, {LOAD, 16}},   /* lxv */
    {61, 15, 5, {STORE, 16}}, {61, 15, 13, {STORE, 16}}, /* stxv */
    {6, 15, 0, {LOAD, 32}},                /* lxvp */
    {6, 15, 1, {STORE, 32}},               /* stxvp */
};

/* Opcode 31. lvx and its kin ignore their address's low bits, which are left in here. */
static const struct form by_extended_opcode[1024] = {
    [87] = {LOAD | GPR, 1},           [119] = {LOAD | GPR | UPDATE, 1},          /* lbzx */
    [279] = {LOAD | GPR, 2},          [311] = {LOAD | GPR | UPDATE, 2},          /* lhzx */
    [343] = {LOAD | GPR | SIGNED, 2}, [375] = {LOAD | GPR | SIGNED | UPDATE, 2}, /* lhax */
    [23] = {LOAD | GPR, 4},           [55] = {LOAD | GPR | UPDATE, 4},           /* lwzx */
    [341] = {LOAD | GPR | SIGNED, 4}, [373] = {LOAD | GPR | SIGNED | UPDATE, 4}, /* lwax */
    [21] = {LOAD | GPR, 8},           [53] = {LOAD | GPR | UPDATE, 8},           /* ldx */
    [215] = {STORE | GPR, 1},         [247] = {STORE | GPR | UPDATE, 1},         /* stbx */
    [407] = {STORE | GPR, 2},         [439] = {STORE | GPR | UPDATE, 2},         /* sthx */
    [151] = {STORE | GPR, 4},         [183] = {STORE | GPR | UPDATE, 4},         /* stwx */
    [149] = {STORE | GPR, 8},         [181] = {STORE | GPR | UPDATE, 8},         /* stdx */
    [535] = {LOAD, 4},                [567] = {LOAD | UPDATE, 4},                /* lfsx */
    [599] = {LOAD, 8},                [631] = {LOAD | UPDATE, 8},                /* lfdx */
    [663] = {STORE, 4},               [695] = {STORE | UPDATE, 4},               /* stfsx */
    [727] = {STORE, 8},               [759] = {STORE | UPDATE, 8},               /* stfdx */

    [52] = {LOAD | GPR | ATOMIC, 1},      [694] = {STORE | ATOMIC, 1},  /* lbarx, stbcx. */
    [116] = {LOAD | GPR | ATOMIC, 2},     [726] = {STORE | ATOMIC, 2},  /* lharx, sthcx. */
    [20] = {LOAD | GPR | ATOMIC, 4},      [150] = {STORE | ATOMIC, 4},  /* lwarx, stwcx. */
    [84] = {LOAD | GPR | ATOMIC, 8},      [214] = {STORE | ATOMIC, 8},  /* ldarx, stdcx. */
    [276] = {LOAD | CLOBBERS | ATOMIC, 16}, [182] = {STORE | ATOMIC, 16}, /* lqarx, stqcx. */
    [582] = {LOAD | STORE | CLOBBERS | ATOMIC | NO_INDEX, 4},             /* lwat */
    [614] = {LOAD | STORE | CLOBBERS | ATOMIC | NO_INDEX, 8},             /* ldat */
    [710] = {LOAD | STORE | ATOMIC | NO_INDEX, 4},                      /* stwat */
    [742] = {LOAD | STORE | ATOMIC | NO_INDEX, 8},                      /* stdat */

    [790] = {LOAD | CLOBBERS, 2}, [918] = {STORE, 2},        /* lhbrx, sthbrx */
    [534] = {LOAD | CLOBBERS, 4}, [662] = {STORE, 4},        /* lwbrx, stwbrx */
    [532] = {LOAD | CLOBBERS, 8}, [660] = {STORE, 8},        /* ldbrx, stdbrx */
    [853] = {LOAD | GPR, 1},    [981] = {STORE | GPR, 1},  /* lbzcix, stbcix */
    [821] = {LOAD | GPR, 2},    [949] = {STORE | GPR, 2},  /* lhzcix, sthcix */
    [789] = {LOAD | GPR, 4},    [917] = {STORE | GPR, 4},  /* lwzcix, stwcix */
    [885] = {LOAD | GPR, 8},    [1013] = {STORE | GPR, 8}, /* ldcix, stdcix */
    [533] = {LOAD | MANY, 0},   [661] = {STORE, 0},        /* lswx, stswx */
    [597] = {LOAD | MANY | NO_INDEX, 0}, [725] = {STORE | NO_INDEX, 0}, /* lswi, stswi */
    [1014] = {STORE, 0},                                   /* dcbz */

    [855] = {LOAD, 4},  [887] = {LOAD, 4},     /* lfiwax, lfiwzx */
    [76] = {LOAD, 4},   [983] = {STORE, 4},    /* lxsiwax, stfiwx */
    [332] = {LOAD, 8},  [364] = {LOAD, 4},     /* lxvdsx, lxvwsx */
    [791] = {LOAD, 16}, [919] = {STORE, 16},   /* lfdpx, stfdpx */
    [7] = {LOAD, 1},    [135] = {STORE, 1},    /* lvebx, stvebx */
    [39] = {LOAD, 2},   [167] = {STORE, 2},    /* lvehx, stvehx */
    [71] = {LOAD, 4},   [199] = {STORE, 4},    /* lvewx, stvewx */
    [103] = {LOAD, 16}, [231] = {STORE, 16},   /* lvx, stvx */
    [359] = {LOAD, 16}, [487] = {STORE, 16},   /* lvxl, stvxl */
    [781] = {LOAD, 1},  [909] = {STORE, 1},    /* lxsibzx, stxsibx */
    [813] = {LOAD, 2},  [941] = {STORE, 2},    /* lxsihzx, stxsihx */
    [12] = {LOAD, 4},   [140] = {STORE, 4},    /* lxsiwzx, stxsiwx */
    [524] = {LOAD, 4},  [652] = {STORE, 4},    /* lxsspx, stxsspx */
    [588] = {LOAD, 8},  [716] = {STORE, 8},    /* lxsdx, stxsdx */
    [268] = {LOAD, 16}, [396] = {STORE, 16},   /* lxvx, stxvx */
    [876] = {LOAD, 16}, [1004] = {STORE, 16},  /* lxvb16x, stxvb16x */
    [812] = {LOAD, 16}, [940] = {STORE, 16},   /* lxvh8x, stxvh8x */
    [780] = {LOAD, 16}, [908] = {STORE, 16},   /* lxvw4x, stxvw4x */
    [844] = {LOAD, 16}, [972] = {STORE, 16},   /* lxvd2x, stxvd2x */
    [13] = {LOAD, 1},   [141] = {STORE, 1},    /* lxvrbx, stxvrbx */
    [45] = {LOAD, 2},   [173] = {STORE, 2},    /* lxvrhx, stxvrhx */
    [77] = {LOAD, 4},   [205] = {STORE, 4},    /* lxvrwx, stxvrwx */
    [109] = {LOAD, 8},  [237] = {STORE, 8},    /* lxvrdx, stxvrdx */
    [333] = {LOAD, 32}, [461] = {STORE, 32},   /* lxvpx, stxvpx */
    [269] = {LOAD | NO_INDEX, 0}, [397] = {STORE | NO_INDEX, 0}, /* lxvl, stxvl */
    [301] = {LOAD | NO_INDEX, 0}, [429] = {STORE | NO_INDEX, 0}, /* lxvll, stxvll */
};

/* By the suffix's opcode, after an eight-byte load and store prefix. */
static const struct form by_suffix[64] = {
    [41] = {LOAD | GPR | SIGNED, 4},                     /* plwa */
    [57] = {LOAD | GPR, 8},     [61] = {STORE | GPR, 8}, /* pld, pstd */
    [56] = {LOAD | CLOBBERS, 16}, [60] = {STORE, 16},      /* plq, pstq */
    [42] = {LOAD, 8},           [46] = {STORE, 8},       /* plxsd, pstxsd */
    [43] = {LOAD, 4},           [47] = {STORE, 4},       /* plxssp, pstxssp */
    [50] = {LOAD, 16},          [54] = {STORE, 16},      /* plxv, pstxv */
    [51] = {LOAD, 16},          [55] = {STORE, 16},
    [58] = {LOAD, 32},          [62] = {STORE, 32},      /* plxvp, pstxvp */
};
/* clang-format on */

static uint64_t spoiled_registers(struct form form, unsigned rt)
{
    if (form.flags & MANY)
        return POWER_ALL_GPR;
    if (form.flags & CLOBBERS)
        return UOP_BIT(rt) * (form.size > 8 ? 3 : 1) & POWER_ALL_GPR;
    return (form.flags & (LOAD | ATOMIC)) == ATOMIC ? UOP_BIT(POWER_CR0) : 0;
}

/* Returns false if the form is empty. */
static bool lift_form(struct lifted *lifted, struct form form, uint32_t word, unsigned index,
                      uint64_t displacement)
{
    if (!form.flags)
        return false;
    unsigned rt = power_rt(word), base = power_ra_or_zero(word);
    bool loads = form.flags & LOAD;
    struct lifted_access *access =
        lifted_add_access(lifted, loads ? OP_LOAD : OP_STORE, form.size, base, displacement);
    access->index = form.flags & NO_INDEX ? UOP_ZERO : index;
    access->writes = form.flags & STORE;
    access->locked = form.flags & ATOMIC;

    lifted_emit(lifted, UOP_ADDRESS, 8, UOP_T0, base, access->index, displacement);
    if (form.flags & GPR)
        lifted_emit(lifted, loads ? UOP_LOAD : UOP_STORE, form.size, rt, UOP_T0, UOP_ZERO, 0);
    else if (access->writes)
        lifted_clobber(lifted, UOP_T0, form.size);
    if (form.flags & SIGNED)
        lifted_emit(lifted, UOP_SIGN_EXTEND, 8, rt, rt, UOP_ZERO, form.size * 8);
    if (spoiled_registers(form, rt))
        lifted_give_up(lifted, spoiled_registers(form, rt), 0);
    if (form.flags & UPDATE)
        lifted_move(lifted, power_ra(word), UOP_T0, 0);
    return true;
}

bool power_lift_memory(struct lifted *lifted, uint32_t word)
{
    unsigned opcode = power_opcode(word);
    uint64_t displacement = word_signed(word, 15, 0);
    if (opcode == 31)
        return lift_form(lifted, by_extended_opcode[power_extended_opcode(word)], word,
                         power_rb(word), 0);
    for (size_t i = 0; i < sizeof aligned_forms / sizeof *aligned_forms; i++) {
        uint64_t mask = aligned_forms[i].mask;
        if (aligned_forms[i].opcode == opcode && (word & mask) == aligned_forms[i].value)
            return lift_form(lifted, aligned_forms[i].form, word, UOP_ZERO, displacement & ~mask);
    }
    return lift_form(lifted, by_opcode[opcode], word, UOP_ZERO, displacement);
}

void power_lift_prefixed(struct lifted *lifted, uint32_t prefix, uint32_t suffix)
{
    enum {
        EIGHT_BYTE_ACCESS = 0,
        MODIFIED_ACCESS = 2,
        ADDI = 14,
    };
    unsigned type = word_field(prefix, 25, 24), opcode = power_opcode(suffix);
    uint64_t displacement = word_signed(prefix, 17, 0) << 16 | word_field(suffix, 15, 0);
    if (word_bit(prefix, 20))
        displacement += lifted->address;
    lifted->length = 8;
    if (type == MODIFIED_ACCESS && opcode == ADDI)
        lifted_move(lifted, power_rt(suffix), power_ra_or_zero(suffix), displacement);
    else if (type == MODIFIED_ACCESS)
        lift_form(lifted, by_opcode[opcode], suffix, UOP_ZERO, displacement);
    else if (type == EIGHT_BYTE_ACCESS)
        lift_form(lifted, by_suffix[opcode], suffix, UOP_ZERO, displacement);
}
