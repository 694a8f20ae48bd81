#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
const int N = 4096;
int at[N];
static int dist(int a, int b) { return abs(at[a] % 64 - at[b] % 64) + abs(at[a] / 64 - at[b] / 64); }
static int cost(int c) { return dist(c, (c + 1) % N) + dist(c, (c + N - 1) % N) + dist(c, c ^ 341); }
static void exchange(int a, int b) { int t = at[a]; at[a] = at[b]; at[b] = t; }

int main(int, char **argv) {
    double budget = atof(argv[1]), used;
    time_t start = time(0);
    for (int i = 0; i < N; i++) at[i] = i * 1531 % N;
    puts("placing 4096 cells");
    fflush(stdout);
    while ((used = (time(0) - start) / budget) < 1) {
        double temp = 20 * pow(0.005, used);
        for (int m = 0; m < 10000000; m++) {
            int a = lrand48() % N, b = lrand48() % N, before = cost(a) + cost(b);
            exchange(a, b);
            if (drand48() > exp((before - cost(a) - cost(b)) / temp)) exchange(a, b);
        }
        long total = 0;
        for (int i = 0; i < N; i++) total += cost(i);
        FILE *f = fopen("status.txt", "w");
        fprintf(f, "temp %8.4f wirelength %8ld\n", temp, total / 2);
        fclose(f);
    }
    for (int i = 0; i < N; i++) printf("%d %d\n", i, at[i]);
}
