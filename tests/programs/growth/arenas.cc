// Sixteen threads in turn take 40 MB and keep one block in 200. Each has an arena of its own, so
// the resident size passes 600 MB while the live heap stays near 40 MB.
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <unistd.h>
#include <vector>
void *keep[16][100];
std::atomic<int> turn;
int main()
{
    std::vector<std::thread> T;
    for (int t = 0; t < 16; t++)
        T.emplace_back([t] {
            while (turn != t)
                usleep(5000);
            std::vector<void *> v;
            v.reserve(20000);
            for (int i = 0; i < 20000; i++) {
                void *p = malloc(2000);
                memset(p, 1, 2000);
                v.push_back(p);
            }
            for (int i = 0; i < 20000; i++)
                if (i % 200 == 199)
                    keep[t][i / 200] = v[i];
                else
                    free(v[i]);
            usleep(150000);
            turn++;
            while (turn != 16)
                usleep(5000);
        });
    for (auto &t : T)
        t.join();
}
