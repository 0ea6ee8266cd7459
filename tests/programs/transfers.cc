// Two std::mutex, taken in both orders.
#include <atomic>
#include <cstdio>
#include <mutex>
#include <thread>

namespace bank
{
std::mutex savings, current;
}

static std::atomic<int> holding;

static void transfer(std::mutex &from, std::mutex &to)
{
    const std::lock_guard<std::mutex> one(from);
    for (holding++; holding < 2;)
        ;
    const std::lock_guard<std::mutex> other(to); // both wait
}

int main()
{
    std::thread out(transfer, std::ref(bank::savings), std::ref(bank::current));
    std::thread back(transfer, std::ref(bank::current), std::ref(bank::savings));
    std::puts("ready"), std::fflush(stdout);
    out.join();
}
