/* C++ accesses whose types and fields are known. usage: typed_classes [SECONDS-FOR-EACH] */
#include "typed_data.h"

#include <array>
#include <atomic>
#include <list>
#include <memory>
#include <numeric>
#include <vector>

namespace shop
{
struct Tagged {
    long tag = 1;
};

class Item
{
  public:
    virtual ~Item() = default;
    long price() const
    {
        return cents;
    }
    long cents = 3;
    static long made;
};

class Book : public Item, public Tagged
{
  public:
    struct Size {
        int width = 1, height = 2;
    } size;
    std::atomic<long> readers{0};
    Book *sequel = nullptr;

    CASE long follow(long steps) const
    {
        const Book *book = this;
        while (steps--)
            book = book->sequel;
        return (long)book;
    }
};

template <typename Value> struct Slot {
    long key;
    Value value;
};

struct Shelf {
    std::vector<Book> books;
    std::array<Slot<double>, 4096> slots;
};
} // namespace shop

using shop::Book;

CASE long inherited(const std::vector<Book> &books)
{
    long total = 0;
    for (const Book &book : books)
        total += book.price() + book.tag;
    return total;
}

CASE long nested(const shop::Shelf &shelf, size_t count)
{
    long total = 0;
    for (size_t i = 0; i < count; i++)
        total += shelf.books[scatter(i, count)].size.height;
    return total;
}

CASE long atomics(Book *books, size_t count)
{
    for (size_t i = 0; i < count; i++)
        books[i].readers++;
    return (long)count;
}

CASE long templated(const shop::Shelf *shelf, size_t count)
{
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += shelf->slots[scatter(i, 4096)].value;
    return (long)total;
}

CASE long algorithm(const Book *first, const Book *last)
{
    return std::accumulate(first, last, 0L,
                           [](long total, const Book &book) { return total + book.size.width; });
}

CASE long owned(const std::unique_ptr<shop::Slot<int>> *slots, size_t count)
{
    long total = 0;
    for (size_t i = 0; i < count; i++)
        total += slots[i]->value;
    return total;
}

CASE long listed(const std::list<shop::Slot<int>> &slots)
{
    long total = 0;
    for (const auto &slot : slots)
        total += slot.value;
    return total;
}

static void run_books(size_t count)
{
    auto shelf = std::make_unique<shop::Shelf>();
    shelf->books = std::vector<Book>(count);
    Book *books = shelf->books.data();
    for (size_t i = 0; i < count; i++)
        books[i].sequel = &books[scatter(i, count)];

    EXPECT(shop::Book::follow, "class shop::Book", books, count, sequel);
    RUN(books->follow((long)count));
    EXPECT(inherited, "class shop::Book", books, count, cents);
    EXPECT(inherited, "class shop::Book", books, count, tag);
    EXPECT_ANYWHERE(inherited, "class std::vector<shop::Book*", "_M_impl._M_*");
    RUN(inherited(shelf->books));
    EXPECT(nested, "class shop::Book", books, count, size.height);
    EXPECT_ANYWHERE(nested, "struct shop::Shelf", "books._M_impl._M_start");
    RUN(nested(*shelf, count));
    EXPECT(atomics, "class shop::Book", books, count, readers);
    RUN(atomics(books, count));
    EXPECT(templated, "struct shop::Slot<double>", shelf->slots, 4096, value);
    RUN(templated(shelf.get(), count));
    EXPECT(algorithm, "class shop::Book", books, count, size.width);
    RUN(algorithm(books, books + count));
}

int main(int argc, char **argv)
{
    volatile size_t count = 1 << 14;
    if (argc > 1)
        seconds_each = strtod(argv[1], nullptr);
    run_books(count);

    std::vector<std::unique_ptr<shop::Slot<int>>> slots(count);
    for (size_t i = 0; i < count; i++)
        slots[scatter(i, count)] = std::make_unique<shop::Slot<int>>();
    EXPECT_ANYWHERE(owned, "struct shop::Slot<int>", "value");
    expect("owned", "class std::unique_ptr<shop::Slot<int>*", "*", slots.data(), 8, count, 8);
    RUN(owned(slots.data(), count));

    std::list<shop::Slot<int>> list(count);
    EXPECT_ANYWHERE(listed, "struct shop::Slot<int>", "value");
    EXPECT_ANYWHERE(listed, "struct std::*_List_node*", "_M_next");
    EXPECT_ANYWHERE(listed, "class std::*list<shop::Slot<int>*", "*_M_next");
    RUN(listed(list));
    return 0;
}
