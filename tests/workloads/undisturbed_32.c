/*
 * A 32-bit program with no C library. It exits with 0 if its system calls behave as in a program
 * left alone, else with the line that failed. With an argument it exits with its effective group.
 */

enum {
    EXIT = 1,
    FORK = 2,
    READ = 3,
    WRITE = 4,
    CLOSE = 6,
    GETPID = 20,
    KILL = 37,
    GETEGID = 50,
    GETPPID = 64,
    SOCKETCALL = 102,
    WRITEV = 146,
    POLL = 168,
    SIGTIMEDWAIT = 177,
    /* Through SOCKETCALL. */
    SOCKETPAIR = 8,
    SEND = 9,
    RECV = 10,
    SETSOCKOPT = 14,
    SENDMSG = 16,
};

enum {
    UNIX = 1,
    STREAM = 1,
    SOCKET_LEVEL = 1,
    RECEIVE_TIMEOUT = 20,
    WAIT_ALL = 0x100,
    SIGURG = 23,
    AGAIN = -11,
    WORDS = 1 << 18,
    BYTES = 4 * WORDS,
    WAYS = 4,
};

static int sent[WORDS], received[WORDS];

static long call(long number, long first, long second, long third, long fourth)
{
    __asm__ volatile("int $0x80"
                     : "+a"(number)
                     : "b"(first), "c"(second), "d"(third), "S"(fourth)
                     : "memory");
    return number;
}

#define SOCKET_CALL(number, ...) call(SOCKETCALL, number, (long)(long[6]){__VA_ARGS__}, 0, 0)
#define EXPECT(condition) ((condition) ? 0 : call(EXIT, __LINE__, 0, 0, 0))

static void sleep_ms(long ms)
{
    call(POLL, 0, 0, ms, 0);
}

static void start_sender(void)
{
    long parent = call(GETPID, 0, 0, 0, 0);
    if (call(FORK, 0, 0, 0, 0))
        return;
    while (call(GETPPID, 0, 0, 0, 0) == parent && !call(KILL, parent, SIGURG, 0, 0))
        sleep_ms(5);
    call(EXIT, 0, 0, 0, 0);
}

static void send_in_each_way(int fd)
{
    long parts[] = {(long)sent, BYTES / 4, (long)(sent + WORDS / 4), BYTES - BYTES / 4};
    long message[7] = {0, 0, (long)parts, 2};
    EXPECT(call(WRITE, fd, (long)sent, BYTES, 0) == BYTES);
    EXPECT(call(WRITEV, fd, (long)parts, 2, 0) == BYTES);
    EXPECT(SOCKET_CALL(SEND, fd, (long)sent, BYTES) == BYTES);
    EXPECT(SOCKET_CALL(SENDMSG, fd, (long)message) == BYTES);
}

/* It starts late, so that the sender waits. Its verdict goes back through the socket. */
static void receive_and_judge(int fd)
{
    char is_right = 1;
    for (int way = 0; way < WAYS; way++) {
        sleep_ms(30);
        is_right &= SOCKET_CALL(RECV, fd, (long)received, BYTES, WAIT_ALL) == BYTES;
        for (int at = 0; at < WORDS; at++) {
            is_right &= received[at] == at;
            received[at] = -1;
        }
    }
    call(WRITE, fd, (long)&is_right, 1, 0);
    call(READ, fd, (long)received, 1, 0);
    call(EXIT, 0, 0, 0, 0);
}

void start(const long *stack);
void start(const long *stack)
{
    if (stack[0] > 1)
        call(EXIT, call(GETEGID, 0, 0, 0, 0), 0, 0, 0);
    int ends[2] = {0};
    EXPECT(SOCKET_CALL(SOCKETPAIR, UNIX, STREAM, 0, (long)ends) == 0);
    long is_parent = call(FORK, 0, 0, 0, 0) != 0;
    int fd = ends[is_parent];
    call(CLOSE, ends[!is_parent], 0, 0, 0);
    start_sender();
    if (!is_parent)
        receive_and_judge(fd);
    for (int at = 0; at < WORDS; at++)
        sent[at] = at;
    send_in_each_way(fd);
    EXPECT(call(READ, fd, (long)received, 1, 0) == 1 && received[0] == 1);

    EXPECT(call(SIGTIMEDWAIT, (long)(long[2]){0}, 0, (long)(long[]){0, 100000000}, 8) == AGAIN);
    EXPECT(
        !SOCKET_CALL(SETSOCKOPT, fd, SOCKET_LEVEL, RECEIVE_TIMEOUT, (long)(long[]){0, 100000}, 8));
    EXPECT(SOCKET_CALL(RECV, fd, (long)received, 1) == AGAIN);
    call(EXIT, 0, 0, 0, 0);
}

__asm__(".globl _start; _start: mov %esp, %eax; sub $12, %esp; push %eax; call start");
