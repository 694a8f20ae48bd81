#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
enum { TAG_WORK = 11, TAG_RESULT = 12 };
void worker(void);

void receive(double *x, int from, int tag) {
    int ready = 0;
    while (MPI_Iprobe(from, tag, MPI_COMM_WORLD, &ready, MPI_STATUS_IGNORE), !ready) usleep(50000);
    MPI_Recv(x, 1, MPI_DOUBLE, from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank) worker();
    else for (int i = 0; i <= 40; i++) {
        double r = i < 40 ? 0.9 + 0.05 * i : -1, e;
        MPI_Send(&r, 1, MPI_DOUBLE, 1, TAG_WORK, MPI_COMM_WORLD);
        if (r < 0) break;
        printf("point %d r=%.2f\n", i, r);
        fflush(stdout);
        receive(&e, 1, TAG_RESULT);
        printf("  energy %g\n", e);
    }
    MPI_Finalize();
}
