// Spends its CPU time in C++ functions, some of whose names are very long.
#include <ctime>

static volatile double sink;

template <int Steps> __attribute__((always_inline)) inline void spin()
{
    for (int i = 0; i < Steps; i++)
        sink = sink + i;
}

namespace physics
{
template <typename Number> struct Grid {
    __attribute__((noinline)) void relax(int)
    {
        spin<100000>();
    }
    __attribute__((noinline)) void relax(const char *)
    {
        spin<100001>();
    }
};
} // namespace physics

// Its name doubles with each level, but not its linkage name.
template <typename, typename> struct Pair;
template <int Levels> struct Tree {
    using Type = Pair<typename Tree<Levels - 1>::Type, typename Tree<Levels - 1>::Type>;
};
template <> struct Tree<0> {
    using Type = int;
};

template <typename Type> __attribute__((noinline)) void descend(int depth)
{
    if (depth > 0)
        descend<Type>(depth - 1);
    else
        spin<100002>();
    sink = depth;
}

// As a mangled type, this name would be "float".
extern "C" __attribute__((noinline)) void f()
{
    spin<100003>();
}

int main()
{
    physics::Grid<double> grid;
    while (std::clock() < CLOCKS_PER_SEC * 3 / 10) {
        grid.relax(1);
        grid.relax("");
        descend<Tree<8>::Type>(100);
        f();
    }
}
