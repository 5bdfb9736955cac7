/* For x86-64. The frame ends in a return address. Earlier calls have left others among the local
 * variables, so the search starts past those, as the function's first instructions tell. */
#include "cli/observe/stacks/search.h"

#include <gelf.h>

enum {
    PROLOGUE_BYTES = 40,
    SAVED_BYTES = 48, /* of registers, between the variables and the frame pointer */
    CALL_BYTES = 7,   /* at most */
    FRAME_ALIGNMENT = 16,
};

struct table_row {
    int32_t start, entry; /* from the table's own address */
};

/* By the sorted table in .eh_frame_hdr; 0 if there is none. */
static uint64_t function_start(struct module *module, uint64_t address)
{
    enum { HEAD_BYTES = 12, ROW_ENCODING = 0x3b };
    GElf_Phdr segment = {0};
    for (int i = 0; segment.p_type != PT_GNU_EH_FRAME; i++)
        if (!gelf_getphdr(module->elf, i, &segment))
            return 0;
    if (!module->starts)
        module->starts = elf_getdata_rawchunk(module->elf, (int64_t)segment.p_offset,
                                              segment.p_filesz, ELF_T_BYTE);
    const Elf_Data *data = module->starts;
    if (!data || data->d_size < HEAD_BYTES || ((const uint8_t *)data->d_buf)[3] != ROW_ENCODING)
        return 0;
    uint64_t best = 0;
    for (size_t low = 0, high = (data->d_size - HEAD_BYTES) / sizeof(struct table_row);
         low < high;) {
        struct table_row row;
        size_t middle = (low + high) / 2;
        memcpy(&row, (const char *)data->d_buf + HEAD_BYTES + middle * sizeof row, sizeof row);
        uint64_t start = segment.p_vaddr + (uint64_t)(int64_t)row.start;
        if (start <= address) {
            best = start;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return best;
}

/* By its `sub $N, %rsp`, or the `add $-128, %rsp` that stands for one. */
static uint64_t variables_bytes(const uint8_t code[PROLOGUE_BYTES])
{
    for (const uint8_t *at = code; at + CALL_BYTES <= code + PROLOGUE_BYTES; at++) {
        uint32_t size;
        memcpy(&size, at + 3, sizeof size);
        if (memcmp(at, "\x48\x81\xec", 3) == 0)
            return size;
        if (memcmp(at, "\x48\x83\xec", 3) == 0 || memcmp(at, "\x48\x83\xc4\x80", 4) == 0)
            return at[3];
    }
    return 0;
}

/* Whether a call ends there; with a `target`, a direct one to that. */
static bool follows_call(const struct space *space, uint64_t address, uint64_t target)
{
    uint8_t code[CALL_BYTES];
    int32_t distance;
    if (!spaces_read_code(space, address - sizeof code, code, sizeof code))
        return false;
    memcpy(&distance, code + sizeof code - sizeof distance, sizeof distance);
    if (code[2] == 0xe8 && (!target || address + (uint64_t)(int64_t)distance == target))
        return true;
    for (size_t at = 0; !target && at + 1 < sizeof code; at++)
        if (code[at] == 0xff && (code[at + 1] & 0x38U) == 0x10)
            return true;
    return false;
}

uint64_t search_frame(const struct search *search)
{
    uint8_t code[PROLOGUE_BYTES];
    uint64_t file_start = function_start(search->module, search->file_address);
    uint64_t start = search->ip - (search->file_address - file_start);
    if (!file_start || !spaces_read_code(search->space, start, code, sizeof code))
        return 0;
    uint64_t least = variables_bytes(code);
    for (uint64_t at = least + -(search->sp + least) % FRAME_ALIGNMENT;
         at + FRAME_ALIGNMENT <= search->stack_bytes; at += FRAME_ALIGNMENT) {
        uint64_t address;
        memcpy(&address, search->stack + at + sizeof address, sizeof address);
        /* Further up, the frame has grown by alloca, and only a call of this very function will do.
         */
        if (follows_call(search->space, address, at <= least + SAVED_BYTES ? 0 : start))
            return search->sp + at;
    }
    return 0;
}
