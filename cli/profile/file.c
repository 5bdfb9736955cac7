/* Profiles to and from paths. */
#include "cli/profile/profile.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/files/output.h"
#include "cli/terminal/complain.h"

struct profile *profile_file_load(const char *path)
{
    bool standard = strcmp(path, "-") == 0;
    FILE *in = standard ? stdin : fopen(path, "re");
    if (!in) {
        complain("cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    struct profile *profile = NULL;
    struct profile_error error;
    int status = profile_read(in, &profile, &error);
    if (standard)
        path = "standard input";
    else
        fclose(in);
    if (status < 0 && error.line)
        complain("%s:%zu: %s", path, error.line, error.cause);
    else if (status < 0)
        complain("cannot read %s: %s", path, error.cause);
    return profile;
}

int profile_file_save(struct profile *profile, const char *path)
{
    FILE *out = output_next(path, "");
    int error = out ? profile_write(profile, out) : 0;
    /* output_finish explains a failure of the file. */
    return output_finish(error && !ferror(out)
                             ? complain("cannot write the profile: %s", strerror(-error))
                             : EXIT_SUCCESS);
}
