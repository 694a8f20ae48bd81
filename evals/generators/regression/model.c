/* A reference model that follows a null pointer when it is given an argument. */
int main(int count, char **words) {
    int cell = 0;
    volatile int *place = count > 1 ? 0 : &cell;
    return *place;
}
