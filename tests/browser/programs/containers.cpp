// Spends its CPU time and its heap in the standard library, whose names are long and alike.
#include <algorithm>
#include <ctime>
#include <map>
#include <string>
#include <vector>

using Index = std::map<std::string, std::vector<double>>;

__attribute__((noinline)) void fill_index(Index &index)
{
    for (unsigned i = 0; i < 20000; i++)
        index["detector/channel/" + std::to_string(i * 7919 % 5000)].push_back(i);
}

// Which of the library's lines are hottest is chance. This one always is, and has a long name too.
template <class Names> __attribute__((noinline)) void dwell(const Names &names)
{
    for (auto end = std::clock() + CLOCKS_PER_SEC / 300; std::clock() < end;)
        for (volatile size_t i = 0; i < 20 * names.size(); i = i + 1) {
        }
}

__attribute__((noinline)) void sort_names(const Index &index)
{
    std::vector<std::string> names;
    for (const auto &entry : index)
        names.emplace_back(entry.first.rbegin(), entry.first.rend());
    dwell(names);
    std::sort(names.begin(), names.end());
}

int main()
{
    Index index;
    while (std::clock() < CLOCKS_PER_SEC * 6 / 10) {
        fill_index(index);
        sort_names(index);
    }
}
