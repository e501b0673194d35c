#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && build/bench fleet.db
cmake_minimum_required(VERSION 3.16)
project(bench CXX)

find_package(puflab 0.1 REQUIRED)

add_executable(bench bench.cpp)
target_compile_features(bench PRIVATE cxx_std_17)
target_link_libraries(bench PRIVATE puflab::puflab)
