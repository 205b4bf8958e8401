// PyTorch from C++. With "kept-results" each step's result is stored.
#include <ATen/core/Tensor.h>
#include <ATen/ops/ones.h>
#include <cstring>
#include <vector>

int main(int argc, char **argv)
{
    at::ones({1 << 28}, at::kCUDA);
    std::vector<at::Tensor> results;
    for (int step = 0; step < 50; step++) {
        at::Tensor result = at::ones({1 << 19}, at::kCUDA); // kept-results
        if (!strcmp(argv[1], "kept-results"))
            results.push_back(result);
    }
}
