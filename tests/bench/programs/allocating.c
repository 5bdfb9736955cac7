/* Only allocates and frees, blocks of 16 to 1,039 bytes. */
#include <stdint.h>
#include <stdlib.h>

int main(void)
{
    static void *volatile blocks[256];
    uint64_t state = 1;
    for (int i = 0; i < 100000000; i++) {
        state = state * 6364136223846793005U + 1;
        free(blocks[i % 256]);
        blocks[i % 256] = malloc(16 + (state >> 54U));
    }
    return 0;
}
