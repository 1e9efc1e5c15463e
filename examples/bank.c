/*
 * A bank's nightly run, slow for three reasons that docs/guide/tutorial.md fixes. It prints
 * the same results before and after each fix, and how long each of its three jobs took.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    ACCOUNTS = 1 << 18,
    PAYMENTS = 20 << 20,
    AUDITORS = 2,
    CHECKS = 30 << 20,
    DAYS = 2048,
    BRANCHES = 4096,
    REPORTS = 16,
};

struct account {
    _Alignas(64) long balance;
    char owner[56];
    long limit;
    char street[56];
    long fees;
    char city[56];
    long payments;
    char notes[56];
};

struct auditor {
    atomic_long checked;
    atomic_long flagged;
};

static struct account accounts[ACCOUNTS];
static _Alignas(64) struct auditor auditors[AUDITORS];
static int turnover[DAYS][BRANCHES];

static unsigned long next_random(unsigned long *state)
{
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return *state >> 33;
}

static void open_books(void)
{
    for (long at = 0; at < ACCOUNTS; at++)
        accounts[at] = (struct account){.balance = 1000, .limit = at % 500};
    for (int day = 0; day < DAYS; day++)
        for (int branch = 0; branch < BRANCHES; branch++)
            turnover[day][branch] = (day ^ branch) % 100;
}

static long settle_payments(void)
{
    unsigned long random = 1;
    long fees = 0;
    for (long left = PAYMENTS; left--;) {
        struct account *account = &accounts[next_random(&random) % ACCOUNTS];
        account->balance -= left % 100;
        account->fees += account->balance < account->limit;
        account->payments++;
        fees += account->fees;
    }
    return fees;
}

static void *audit(void *argument)
{
    struct auditor *auditor = argument;
    unsigned long random = (unsigned long)(auditor - auditors);
    for (long left = CHECKS; left--;) {
        auditor->checked++;
        if (next_random(&random) % 64 == 0)
            auditor->flagged++;
    }
    return NULL;
}

static long run_audits(void)
{
    pthread_t threads[AUDITORS];
    long flagged = 0;
    for (int at = 0; at < AUDITORS; at++)
        pthread_create(&threads[at], NULL, audit, &auditors[at]);
    for (int at = 0; at < AUDITORS; at++) {
        pthread_join(threads[at], NULL);
        flagged += auditors[at].flagged;
    }
    return flagged;
}

static long sum_turnover(void)
{
    static long totals[BRANCHES];
    for (int report = 0; report < REPORTS; report++)
        for (int branch = 0; branch < BRANCHES; branch++)
            for (int day = 0; day < DAYS; day++)
                totals[branch] += turnover[day][branch];

    long best = 0;
    for (int branch = 0; branch < BRANCHES; branch++)
        best = totals[branch] > best ? totals[branch] : best;
    return best;
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(void)
{
    static const struct {
        const char *name;
        long (*run)(void);
    } jobs[] = {{"payments", settle_payments}, {"audits", run_audits}, {"turnover", sum_turnover}};

    open_books();
    for (size_t at = 0; at < sizeof(jobs) / sizeof(*jobs); at++) {
        double start = seconds();
        long result = jobs[at].run();
        printf("%-8s  %10ld  %.3f s\n", jobs[at].name, result, seconds() - start);
    }
    return EXIT_SUCCESS;
}
