/* The descriptors of a process that has no use for what it inherited. */
#ifndef CLI_FILES_DESCRIPTORS_H
#define CLI_FILES_DESCRIPTORS_H

/* Closes all above standard error but these two; -1 keeps none. Without /proc it does nothing. */
void descriptors_close_others(int kept, int also_kept);

#endif
