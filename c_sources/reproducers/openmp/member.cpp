// A class maps its storage in its constructor, and its destructor frees only the host's side.
#include <cstring>

class Field {
  public:
    explicit Field(bool unmaps) : values_(new double[count]()), unmaps_(unmaps)
    {
        [[maybe_unused]] double *values = values_;
#pragma omp target enter data map(to : values[0 : count]) // LEAK
    }

    ~Field()
    {
        double *values = values_;
#pragma omp target exit data map(release : values[0 : count]) if (unmaps_)
        delete[] values;
    }

  private:
    static constexpr int count = 1 << 23;
    double *values_;
    bool unmaps_;
};

int main(int argc, char **argv)
{
    Field field(argc > 1 && !std::strcmp(argv[1], "fixed"));
    int ran = 0;
#pragma omp target map(from : ran)
    ran = 1;
    return !ran;
}
