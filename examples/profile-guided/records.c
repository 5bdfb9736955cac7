/* Reads records of several kinds through a table of handlers. One kind is far more common than the
 * others, which a compiler cannot know without a profile. Usage: records SEED */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { RECORDS = 1 << 16, PASSES = 2000, RARE_ONE_IN = 200 };
enum kind { DEPOSIT, WITHDRAWAL, INTEREST, AUDIT, KINDS };

struct record {
    enum kind kind;
    uint32_t amount;
};

static uint64_t deposit(uint64_t balance, uint32_t amount)
{
    return balance + amount;
}

static uint64_t withdrawal(uint64_t balance, uint32_t amount)
{
    return balance > amount ? balance - amount : balance;
}

static uint64_t interest(uint64_t balance, uint32_t amount)
{
    return balance + amount / 100;
}

static uint64_t audit(uint64_t balance, uint32_t amount)
{
    return balance ^ amount;
}

uint64_t (*handlers[KINDS])(uint64_t, uint32_t) = {deposit, withdrawal, interest, audit};

static uint32_t draw(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 33U);
}

static uint64_t apply(const struct record *records, uint64_t balance)
{
    for (int i = 0; i < RECORDS; i++)
        balance = handlers[records[i].kind](balance, records[i].amount);
    return balance;
}

int main(int argc, char **argv)
{
    static struct record records[RECORDS];
    uint64_t state = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
    for (int i = 0; i < RECORDS; i++) {
        records[i].kind = draw(&state) % RARE_ONE_IN ? DEPOSIT : draw(&state) % KINDS;
        records[i].amount = draw(&state) % 10000;
    }
    uint64_t balance = 0;
    for (int pass = 0; pass < PASSES; pass++)
        balance = apply(records, balance);
    printf("checksum %" PRIu64 "\n", balance);
}
