// Code of many kinds, to be named: templates, inlined calls, a lambda and calls through the PLT.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <vector>

namespace bank
{

struct account {
    long balance;
    long interest() const
    {
        return balance / 7 + (balance >> 3);
    }
};

long ledger[1024];

__attribute__((noinline)) long total(const std::vector<account> &accounts)
{
    long sum = 0;
    for (const account &one : accounts)
        sum += one.interest() + ledger[one.balance & 1023];
    return sum;
}

template <typename T> __attribute__((noinline)) void order(std::vector<T> &items)
{
    auto less = [](const T &a, const T &b) __attribute__((noinline))
    {
        return a.interest() < b.interest();
    };
    std::sort(items.begin(), items.end(), less);
}

} // namespace bank

int main(int argc, char **argv)
{
    std::vector<bank::account> accounts(std::strlen(argv[0]), {argc});
    bank::order(accounts);
    std::printf("%ld\n", bank::total(accounts));
}
