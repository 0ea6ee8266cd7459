/* Every rank keeps a mesh. Rank 2 also keeps halos, or with an argument goes on until it fails. */
#include <mpi.h>
#include <stdlib.h>
#include <sys/resource.h>

static void *volatile kept;

static __attribute__((noinline)) void keep_halos(int count)
{
    for (int i = 0; i < count; i++)
        if (!(kept = malloc(8 << 20))) /* the halos */
            exit(3);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    kept = malloc(64 << 20);
    MPI_Barrier(MPI_COMM_WORLD);
    if (argc > 1)
        setrlimit(RLIMIT_DATA, &(struct rlimit){1 << 30, 1 << 30});
    keep_halos(rank != 2 ? 1 : argc > 1 ? 1000 : 5);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
