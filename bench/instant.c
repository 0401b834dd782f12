/* Listens at once on argv[1] or $PORT, says so on the FIFO $LISTENING, and closes each connection. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    address.sin_port = htons(atoi(argc > 1 ? argv[1] : getenv("PORT")));
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(listener, (void *)&address, sizeof address) || listen(listener, 4096)) return 1;
    if (getenv("LISTENING") && write(open(getenv("LISTENING"), O_WRONLY), "!", 1) != 1) return 1;
    for (;;) close(accept(listener, 0, 0));
}
