#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

pthread_mutex_t a = PTHREAD_MUTEX_INITIALIZER, b = PTHREAD_MUTEX_INITIALIZER;

void *credit(void *unused) {
    pthread_mutex_lock(&a);
    sleep(1);
    pthread_mutex_lock(&b);
    return unused;
}

void *debit(void *unused) {
    pthread_mutex_lock(&b);
    sleep(1);
    pthread_mutex_lock(&a);
    return unused;
}

int main(void) {
    pthread_t one, two;
    puts("Posting entries");
    fflush(stdout);
    pthread_create(&one, 0, credit, 0);
    pthread_create(&two, 0, debit, 0);
    pthread_join(one, 0);
    pthread_join(two, 0);
}
