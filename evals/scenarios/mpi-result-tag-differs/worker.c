#include <mpi.h>
enum { TAG_WORK = 11, TAG_RESULT = 21 };
void receive(double *x, int from, int tag);

void worker(void) {
    for (;;) {
        double r;
        receive(&r, 0, TAG_WORK);
        if (r < 0) return;
        double s = 1 / (r * r * r * r * r * r), e = 4 * (s * s - s);
        MPI_Send(&e, 1, MPI_DOUBLE, 0, TAG_RESULT, MPI_COMM_WORLD);
    }
}
