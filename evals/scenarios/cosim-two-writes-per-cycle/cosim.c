#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int cycles = atoi(argv[1]), s = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in to = {AF_INET, htons(7466), {inet_addr("127.0.0.1")}};
    if (connect(s, (void *)&to, sizeof to)) return perror("connect"), 1;
    for (int c = 0; c < cycles; c++) {
        int pins[4] = {c, c ^ 0x55, c >> 2, 1}, len = sizeof pins, reply;
        write(s, &len, sizeof len);
        write(s, pins, len);
        if (read(s, &reply, sizeof reply) <= 0) return 1;
        if (c % 200 == 0) printf("cycle %d/%d\n", c, cycles), fflush(stdout);
    }
}
