// Like leaks.c, for C++: each function is a program, chosen with -DCASE=name.
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

static void *volatile kept[2];

struct Counted {
    ~Counted()
    {
        kept[1] = nullptr;
    }
    long value[3] = {};
};

struct Left {
    virtual ~Left() = default;
    virtual int left()
    {
        return 1;
    }
    long one = 0;
};

struct Right {
    virtual ~Right() = default;
    virtual int right()
    {
        return 2;
    }
    long two = 0;
};

struct Both : Left, Right {
};

struct Peer {
    std::shared_ptr<Peer> other;
};

static void containers()
{
    auto *table = new std::map<int, std::string>;
    for (int i = 0; i < 100; i++)
        (*table)[i] = std::string(40 + i, 'x');
    kept[0] = new std::vector<std::string>(10, std::string(100, 'y'));
}

static void array_with_count()
{
    kept[0] = new Counted[7], kept[1] = new Counted[3], kept[1] = nullptr;
}
static void second_base()
{
    kept[0] = static_cast<Right *>(new Both);
}
static void member_pointer()
{
    kept[0] = &(new Both)->two;
}

static void owners_in_a_cycle()
{
    auto one = std::make_shared<Peer>();
    one->other = std::make_shared<Peer>(Peer{one});
}

static void thrown()
{
    try {
        kept[0] = new int[50], kept[0] = nullptr;
        throw std::runtime_error(std::string(100, 'e'));
    } catch (const std::exception &) {
    }
}

static void statics()
{
    static std::vector<int *> pointers(5, new int(7));
    static auto *never_freed = new std::function<int()>([big = std::string(64, 'z')] { return 1; });
    (*never_freed)();
}

int main()
{
    void (*volatile run)() = CASE;
    run();
}
