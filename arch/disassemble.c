#include "arch/disassemble.h"

#include <Zydis/Zydis.h>
#include <capstone/capstone.h>
#include <dlfcn.h>

#include "arch/instructions.h"
#include "util/error.h"

#define CAPSTONE_LIBRARY "libcapstone.so." G_STRINGIFY(CS_API_MAJOR)

enum {
    WORD = 4
};

/* Capstone is loaded only here: its relocations would slow the start of every command. */
struct disassembler {
    const struct instruction_set *instructions; /* NULL for big-endian POWER. */
    void *capstone;                             /* NULL for x86. */
    csh handle;
    typeof(cs_disasm) *decode;
    typeof(cs_free) *release;
    typeof(cs_close) *close;
};

struct disassembler *disassembler_create(const struct arch *arch, GError **error)
{
    struct disassembler made = {.instructions = arch->instructions};
    bool is_power = g_str_has_prefix(arch->name, "ppc64");
    if (arch == arch_find("x86_64") || arch == arch_find("i686"))
        return g_memdup2(&made, sizeof(made));
    if (!is_power && arch != arch_find("aarch64")) {
        set_error(error, "instructions can be shown for x86, 64-bit Arm and POWER alone");
        return NULL;
    }
    made.capstone = dlopen(CAPSTONE_LIBRARY, RTLD_LAZY);
    if (!made.capstone) {
        set_error(error, "%s; install Capstone to see %s instructions", dlerror(), arch->name);
        return NULL;
    }
    typeof(cs_open) *open = dlsym(made.capstone, "cs_open");
    made.decode = dlsym(made.capstone, "cs_disasm");
    made.release = dlsym(made.capstone, "cs_free");
    made.close = dlsym(made.capstone, "cs_close");
    unsigned mode = (is_power ? CS_MODE_64 : 0) | (arch->instructions ? 0 : CS_MODE_BIG_ENDIAN);
    if (open(is_power ? CS_ARCH_PPC : CS_ARCH_ARM64, (cs_mode)mode, &made.handle) == CS_ERR_OK)
        return g_memdup2(&made, sizeof(made));
    dlclose(made.capstone);
    set_error(error, CAPSTONE_LIBRARY " was built without %s", arch->name);
    return NULL;
}

void disassembler_destroy(struct disassembler *disassembler)
{
    if (disassembler && disassembler->capstone) {
        disassembler->close(&disassembler->handle);
        dlclose(disassembler->capstone);
    }
    g_free(disassembler);
}

static size_t spell_x86(const uint8_t *code, size_t size, uint64_t address, bool is_32_bit,
                        GString *text)
{
    ZydisDecoder decoder;
    ZydisFormatter formatter;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    char spelled[256];
    ZydisDecoderInit(&decoder,
                     is_32_bit ? ZYDIS_MACHINE_MODE_LONG_COMPAT_32 : ZYDIS_MACHINE_MODE_LONG_64,
                     is_32_bit ? ZYDIS_STACK_WIDTH_32 : ZYDIS_STACK_WIDTH_64);
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, false);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                              ZYDIS_PADDING_DISABLED);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_DISP_PADDING,
                              ZYDIS_PADDING_DISABLED);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code, size, &instruction, operands)) ||
        ZYAN_FAILED(ZydisFormatterFormatInstruction(&formatter, &instruction, operands,
                                                    instruction.operand_count_visible, spelled,
                                                    sizeof(spelled), address, NULL))) {
        g_string_printf(text, ".byte 0x%02x", *code);
        return 1;
    }
    g_string_assign(text, spelled);
    return instruction.length;
}

/* Capstone 4 lacks recent instructions, such as POWER's lxv and pld. Their accesses are known. */
static void format_unknown(const uint8_t *code, size_t length, const struct lifted *lifted,
                           GString *text)
{
    g_string_assign(text, ".byte");
    for (size_t at = 0; at < length; at++)
        g_string_append_printf(text, "%s0x%02x", at ? "," : " ", code[at]);
    if (lifted && lifted->access_count)
        g_string_append(text, lifted->accesses[0].op == OP_LOAD ? " (a load)" : " (a store)");
}

size_t disassemble(struct disassembler *disassembler, const uint8_t *code, size_t size,
                   uint64_t address, bool is_32_bit, GString *text)
{
    if (!disassembler->capstone)
        return spell_x86(code, size, address, is_32_bit, text);
    struct lifted lifted;
    bool is_lifted = disassembler->instructions &&
                     disassembler->instructions->lift(code, size, address, is_32_bit, &lifted);
    size_t length = is_lifted ? lifted.length : MIN(size, WORD);
    cs_insn *decoded = NULL;
    if (length == WORD && !is_32_bit &&
        disassembler->decode(disassembler->handle, code, WORD, address, 1, &decoded)) {
        g_string_printf(text, "%s%s%s", decoded->mnemonic, *decoded->op_str ? " " : "",
                        decoded->op_str);
        disassembler->release(decoded, 1);
    } else {
        format_unknown(code, length, is_lifted ? &lifted : NULL, text);
    }
    return length;
}
