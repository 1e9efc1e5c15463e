// A payment uses four fields that lie on four lines of its account. The fix only reorders them.
#include <vector>

#include "common.h"

struct alignas(64) Account {
#ifdef FIXED
    long balance, limit, payments, fees;
    char name[120], street[120], town[120], notes[120];
#else
    long balance;
    char name[120];
    long limit;
    char street[120];
    long payments;
    char town[120];
    long fees;
    char notes[120];
#endif
};

class Bank
{
    std::vector<Account> accounts{1 << 18};

  public:
    NOINLINE long settle(uint64_t seed)
    {
        long overdrawn = 0;
        for (int i = 0; i < 100000; i++) {
            Account &account = accounts[next_random(&seed) & (accounts.size() - 1)];
            account.balance -= i & 15;
            overdrawn += account.balance < account.limit;
            account.payments++;
            account.fees += 2;
        }
        return overdrawn;
    }
};

int main()
{
    Bank bank;
    long overdrawn = 0;
    for (int day = 0; day < 200; day++)
        overdrawn += bank.settle(day);
    printf("%ld\n", overdrawn);
}
