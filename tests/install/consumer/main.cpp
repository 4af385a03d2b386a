#include <cstdio>
#include <shunt/shunt.hpp>

int main() {
  auto communicator = shunt::Communicator::from_environment();
  float value = static_cast<float>(communicator.rank() + 1);
  communicator.run(shunt::all_reduce(&value, &value, 1, shunt::DataType::float32));
  if (communicator.rank() == 0) std::printf("sum %g\n", value);
}
