/* Notices a process that takes the program's work to where the probe's files cannot be reached. It leaves an
 * empty file, whose name says which, beside the scratch files. */
#include "elsewhere.h"

#include "bare.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static bool is_among(const char *word, const char *const *list)
{
    while (*list && !is(word, *list))
        list++;
    return *list;
}

static bool has_argument(char **arguments, const char *const *list)
{
    while (*++arguments)
        if (is_among(*arguments, list))
            return true;
    return false;
}

/* git, rsync, scp and sftp reach their servers through a remote shell, and a tunnel runs nothing. */
static bool only_moves_data(char **arguments)
{
    for (char **word = arguments; *word; word++)
        if (after(*word, "git-") || after(*word, "scp -"))
            return true;
    return has_argument(arguments, LIST("--server", "sftp", "-N", "-fN", "-Nf", "-W", "-G", "-O"));
}

static bool sends_work_away(const char *name, char **arguments)
{
    bool only_asks = arguments[1] && is_among(arguments[1], LIST("--version", "-V", "--help"));
    if (only_asks)
        return false;
    if (is_among(name, LIST("srun", "jsrun", "aprun", "blaunch", "qrsh", "pbsdsh", "pdsh")))
        return arguments[1];
    if (is(name, "flux"))
        return has_argument(arguments, LIST("run", "submit", "bulksubmit", "batch", "alloc", "exec"));
    if (is_among(name, LIST("ssh", "rsh")))
        return arguments[1] && !only_moves_data(arguments);
    if (is_among(name, LIST("docker", "podman", "kubectl")))
        return has_argument(arguments, LIST("run", "exec", "start", "up", "apply"));
    return is_among(name, LIST("sbatch", "qsub", "bsub", "condor_submit", "systemd-run"));
}

static bool has_peers_elsewhere(char **environment)
{
    static const char *const sizes[][2] = {{"LOCAL_WORLD_SIZE=", "WORLD_SIZE="},
                                           {"OMPI_COMM_WORLD_LOCAL_SIZE=", "OMPI_COMM_WORLD_SIZE="},
                                           {"MPI_LOCALNRANKS=", "PMI_SIZE="}};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        const char *here = value_of(environment, sizes[i][0]), *in_all = value_of(environment, sizes[i][1]);
        if (here && in_all && !is(here, in_all))
            return true;
    }
    return false;
}

static void leave_note(const char *folder, const char *kind, const char *name)
{
    static char path[MAX_PATH];
    put(put(put(path, path, folder, NULL), path, kind, NULL), path, name, NULL);
    long file = system_call_4(SYS_openat, AT_FDCWD, (long)path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (file >= 0)
        system_call(SYS_close, file, 0, 0);
}

/* These launchers do not say how many ranks are on this node. So each rank is noted, and they are counted later. */
static void note_rank(const char *folder, char **environment)
{
    static char variables[MAX_PATH];
    char *end = variables;
    const char *const *name =
        LIST("OMPI_COMM_WORLD_RANK=", "OMPI_COMM_WORLD_SIZE=", "PMI_RANK=", "PMI_SIZE=", "PALS_RANKID=",
             "JSM_NAMESPACE_RANK=", "JSM_NAMESPACE_SIZE=", "FLUX_TASK_RANK=", "FLUX_JOB_SIZE=", "PMIX_RANK=");
    for (; *name; name++) {
        const char *value = value_of(environment, *name);
        if (value)
            end = put(put(put(end, variables, *name, NULL), variables, value, NULL), variables, ",", NULL);
    }
    if (end != variables)
        leave_note(folder, "/rank-", variables);
}

void elsewhere_check(const char *folder, const char *name, char **arguments, char **environment)
{
    if (sends_work_away(name, arguments))
        leave_note(folder, "/elsewhere-", name);
    if (has_peers_elsewhere(environment))
        leave_note(folder, "/elsewhere-", "peers");
    note_rank(folder, environment);
}
