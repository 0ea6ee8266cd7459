// Small live blocks fill the memory. There is one thread, and nothing is reserved.
#include <cstdio>
#include <list>
int main()
{
    std::list<long> kept;
    try {
        for (;;)
            kept.push_back(1);
    } catch (...) {
        std::printf("%zu nodes\n", kept.size());
    }
    return 1;
}
