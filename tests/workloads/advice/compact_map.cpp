// Walks a map that was filled in no order. The fix walks a sorted copy in an array.
#include <map>
#include <vector>

#include "common.h"

struct Quote {
    double price, volume;
    char venue[64];
};

template <typename Book> NOINLINE static double turnover(const Book &book)
{
    double sum = 0;
    for (const auto &[id, quote] : book)
        sum += quote.price * quote.volume;
    return sum;
}

int main()
{
    std::map<uint32_t, Quote> quotes;
    uint64_t seed = 1;
    for (int i = 0; i < 250000; i++)
        quotes[next_random(&seed)] = {1.5, double(i), "exchange"};
#ifdef FIXED
    const std::vector<std::pair<uint32_t, Quote>> book(quotes.begin(), quotes.end());
#else
    const auto &book = quotes;
#endif
    double sum = 0;
    for (int round = 0; round < 15; round++, end_round())
        sum += turnover(book);
    printf("%f\n", sum);
}
