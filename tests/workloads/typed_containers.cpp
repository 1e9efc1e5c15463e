// Standard containers, virtual calls and casts, with known types and fields.
// usage: typed_containers [SECONDS-FOR-EACH]
#include "typed_data.h"

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace game
{

struct Stats {
    long health;
    int armour, speed;
};

struct Entity {
    virtual ~Entity() = default;
    virtual long cost() const = 0;
    int kind = 0;
};

struct Named {
    long label = 0;
};

struct Tower : Entity {
    long cost() const override;
    double range = 0;
    long price = 1;
};

struct Soldier : Named, Entity {
    long cost() const override;
    long rank = 0;
    int wage = 2, morale = 0;
};

struct Hook {
    Hook *next = nullptr;
};

struct Bullet : Stats, Hook {
    float damage = 0;
};

CASE long Tower::cost() const
{
    return price;
}

CASE long Soldier::cost() const
{
    return wage;
}

} // namespace game

using namespace game;

CASE long virtual_calls(const std::vector<Entity *> &entities)
{
    long total = 0;
    for (const Entity *entity : entities)
        total += entity->cost();
    return total;
}

CASE long static_casts(const std::vector<Entity *> &entities)
{
    long total = 0;
    for (Entity *entity : entities)
        if (entity->kind == 1) {
            auto *soldier = static_cast<Soldier *>(entity);
            total += soldier->morale;
        } else {
            total += (long)static_cast<Tower *>(entity)->range;
        }
    return total;
}

CASE long hooked(Hook *first)
{
    long total = 0;
    for (Hook *hook = first; hook; hook = hook->next)
        total += static_cast<Bullet *>(hook)->armour;
    return total;
}

CASE long ordered(const std::map<long, Stats> &units, long count)
{
    long total = 0;
    for (long i = 0; i < count; i += 8)
        total += units.find(scatter(i, count))->second.armour;
    return total;
}

CASE long hashed(std::unordered_map<long, Stats> &units, long count)
{
    long total = 0;
    for (long i = 0; i < count; i++) {
        auto found = units.find(scatter(i, count));
        if (found != units.end())
            total += found->second.speed;
    }
    return total;
}

CASE long queued(const std::deque<Stats> &queue)
{
    long total = 0;
    for (size_t i = 0; i < queue.size(); i++)
        total += queue[scatter(i, 1 << 14)].armour;
    return total;
}

CASE long shared(const std::vector<std::shared_ptr<Stats>> &units)
{
    long total = 0;
    for (const auto &unit : units)
        total += unit->speed;
    return total;
}

CASE long searched(const std::vector<Stats> &sorted)
{
    long total = 0;
    for (size_t i = 0; i < sorted.size(); i += 8)
        total += std::lower_bound(sorted.begin(), sorted.end(), (long)scatter(i, sorted.size()),
                                  [](const Stats &a, long b) { return a.health < b; })
                     ->speed;
    return total;
}

CASE long initials(const std::vector<std::string> &names)
{
    long total = 0;
    for (const std::string &name : names)
        if (!name.empty())
            total += name[0];
    return total;
}

CASE long grid(const std::vector<std::vector<float>> &rows)
{
    float total = 0;
    for (size_t column = 0; column < 64; column++)
        for (size_t row = 0; row < rows.size(); row++)
            total += rows[row][column];
    return (long)total;
}

static void run_classes(size_t count)
{
    std::vector<Tower> all_towers(count);
    std::vector<Soldier> all_soldiers(count);
    Tower *towers = all_towers.data();
    Soldier *soldiers = all_soldiers.data();
    std::vector<Entity *> entities(count);
    for (size_t i = 0; i < count; i++) {
        soldiers[i].kind = 1;
        entities[scatter(i, count)] = i % 2 ? (Entity *)&soldiers[i] : &towers[i];
    }
    for (const char *function : {"virtual_calls", "static_casts"}) {
        expect(function, "struct game::Entity [*]", "", entities.data(), 8, count, 8);
        expect(function, "class std::vector<game::Entity*", "_M_impl._M_*", &entities, 24, 1, 24);
    }
    EXPECT_ANYWHERE(virtual_calls, "struct game::Entity", "_vptr");
    EXPECT_ANYWHERE(virtual_calls, "(virtual table)", "");
    EXPECT(game::Tower::cost, "struct game::Tower", towers, count, price);
    EXPECT(game::Soldier::cost, "struct game::Soldier", soldiers, count, wage);
    RUN(virtual_calls(entities));
    EXPECT_ANYWHERE(static_casts, "struct game::Entity", "kind");
    EXPECT(static_casts, "struct game::Soldier", soldiers, count, kind);
    EXPECT(static_casts, "struct game::Soldier", soldiers, count, morale);
    EXPECT(static_casts, "struct game::Tower", towers, count, range);
    RUN(static_casts(entities));

    std::vector<Bullet> all_bullets(count);
    Bullet *bullets = all_bullets.data();
    for (size_t i = 1; i < count; i++)
        bullets[scatter(i - 1, count)].next = &bullets[scatter(i, count)];
    EXPECT(hooked, "struct game::Hook", bullets, count, next);
    EXPECT(hooked, "struct game::Bullet", bullets, count, next);
    EXPECT(hooked, "struct game::Bullet", bullets, count, armour);
    RUN(hooked(&bullets[scatter(0, count)]));
}

static void run_maps(long count)
{
    std::map<long, Stats> tree;
    std::unordered_map<long, Stats> table;
    for (long i = 0; i < count; i++)
        tree[scatter(i, count)] = table[i] = {};
    for (const char *function : {"ordered", "hashed"}) {
        expect(function, "struct std::pair<const long*", "first", nullptr, 0, 0, 0);
        expect(function, "long", "", nullptr, 0, 0, 0); // The key, by a reference to it.
    }
    EXPECT_ANYWHERE(ordered, "class std::map<*", "_M_t.*");
    EXPECT_ANYWHERE(ordered, "struct std::_Rb_tree_node*", "_M_left");
    EXPECT_ANYWHERE(ordered, "struct std::_Rb_tree_node*", "_M_right");
    EXPECT_ANYWHERE(ordered, "struct std::pair<const long*", "second.armour");
    RUN(ordered(tree, count));
    EXPECT_ANYWHERE(hashed, "class std::unordered_map<*", "_M_h.*");
    EXPECT_ANYWHERE(hashed, "struct std::__detail::_Hash_node_base [*]", "");
    EXPECT_ANYWHERE(hashed, "struct std::__detail::_Hash_node*", "_M_nxt");
    EXPECT_ANYWHERE(hashed, "struct std::pair<const long*", "second.speed");
    RUN(hashed(table, count));
}

static void run_sequences(size_t count)
{
    std::deque<Stats> queue(count);
    EXPECT_ANYWHERE(queued, "class std::deque<*", "_M_impl.*");
    EXPECT_ANYWHERE(queued, "struct game::Stats [*]", "");
    EXPECT_ANYWHERE(queued, "struct game::Stats", "armour");
    RUN(queued(queue));

    std::vector<std::shared_ptr<Stats>> units(count);
    std::vector<Stats> sorted(count);
    for (size_t i = 0; i < count; i++) {
        units[scatter(i, count)] = std::make_shared<Stats>();
        sorted[i].health = (long)i;
    }
    EXPECT_ANYWHERE(shared, "class std::vector<std::shared_ptr*", "_M_impl._M_*");
    expect("shared", "class std::shared_ptr<*", "_M_ptr", units.data(), 16, count, 8);
    EXPECT_ANYWHERE(shared, "struct game::Stats", "speed");
    RUN(shared(units));
    EXPECT_ANYWHERE(searched, "class std::vector<game::Stats*", "_M_impl._M_*");
    EXPECT(searched, "struct game::Stats", sorted.data(), count, health);
    EXPECT(searched, "struct game::Stats", sorted.data(), count, speed);
    RUN(searched(sorted));

    std::vector<std::string> names(count, std::string(60, 'n'));
    EXPECT_ANYWHERE(initials, "class std::vector<std::*", "_M_impl._M_*");
    expect("initials", "class std::*basic_string<*", "_M_dataplus", names.data(), 32, count, 8);
    expect("initials", "class std::*basic_string<*", "_M_string_length", (char *)names.data() + 8,
           32, count, 8);
    EXPECT_ANYWHERE(initials, "char", "");
    RUN(initials(names));

    std::vector<std::vector<float>> rows(1024, std::vector<float>(64));
    EXPECT_ANYWHERE(grid, "class std::vector<std::vector<float*", "_M_impl._M_*");
    expect("grid", "class std::vector<float*", "_M_impl._M_start", rows.data(), 24, 1024, 8);
    EXPECT_ANYWHERE(grid, "float", "");
    RUN(grid(rows));
}

int main(int argc, char **argv)
{
    volatile size_t count = 1 << 14;
    if (argc > 1)
        seconds_each = strtod(argv[1], nullptr);
    run_classes(count);
    run_maps((long)count);
    run_sequences(count);
    return 0;
}
