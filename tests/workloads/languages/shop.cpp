// A shop's books, as in the other languages here. scripts/known_languages.py says what it prints.
#include <cstdio>
#include <memory>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

struct Order {
    long id;
    char note[104];
    double price = 2;
    long quantity = 1;
};

struct Customer {
    long id;
    double balance;
    std::string name;
};

using Customers = std::unordered_map<long, std::unique_ptr<Customer>>;

__attribute__((noinline)) double revenue(const std::vector<Order> &orders, size_t step)
{
    double sum = 0;
    for (size_t at = 0; at < orders.size(); at++) {
        const Order &order = orders[at * step & (orders.size() - 1)];
        sum += order.price * double(order.quantity);
    }
    return sum;
}

__attribute__((noinline)) double owed(const Customers &customers)
{
    double sum = 0;
    for (size_t at = 0; at < 4 * customers.size(); at++)
        sum += customers.at(long(at * 40501 & (customers.size() - 1)))->balance;
    return sum;
}

// By value, so that each call counts a reference.
__attribute__((noinline)) int rate_of(std::shared_ptr<int> tax) // NOLINT(performance-*)
{
    return *tax;
}

int main(int argc, char **argv)
{
    long count = 1L << (argc > 1 ? std::stoi(argv[1]) : 16);
    std::vector<Order> orders(count); // site: Order
    Customers customers;
    for (long at = 0; at < count; at++)
        customers[at] = std::make_unique<Customer>(Customer{at, 1, "x"}); // site: Customer
    std::printf("Order %zu %ld %zu id=0 note=8 price=112 quantity=120\n", size_t(orders.data()),
                count, sizeof(Order));
    double sum = owed(customers);
    for (int round = 0; round < 24; round++)
        sum += revenue(orders, round % 4 ? 1 : 40501 + 2 * round);
    auto tax = std::make_shared<int>(3);
    auto serve = [&] {
        long total = 0;
        for (long at = 0; at < 8 * count; at++)
            total += rate_of(tax);
        std::fprintf(stderr, "%ld\n", total);
    };
    std::thread first(serve), second(serve);
    first.join();
    second.join();
    return sum < 0;
}
