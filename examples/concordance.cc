// Builds a concordance of the files under a folder: for each word, the lines that it is on.
// It keeps a copy of the line for every word, which is what memwhy will point at.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

using Lines = std::vector<std::string>;
using Concordance = std::map<std::string, Lines>;

static Lines read_lines(const std::filesystem::path &folder)
{
    Lines lines;
    for (const auto &entry : std::filesystem::recursive_directory_iterator(folder)) {
        std::ifstream file(entry.path());
        for (std::string line; std::getline(file, line);)
            lines.push_back(line);
    }
    return lines;
}

static Concordance index_words(const Lines &lines)
{
    Concordance concordance;
    for (const std::string &line : lines) {
        std::istringstream words(line);
        for (std::string word; words >> word;) {
            Lines &found = concordance[word];
            found.push_back(line);
        }
    }
    return concordance;
}

int main(int argc, char **argv)
{
    const Lines lines = read_lines(argc > 1 ? argv[1] : ".");
    std::cout << index_words(lines).size() << " words on " << lines.size() << " lines\n";
}
