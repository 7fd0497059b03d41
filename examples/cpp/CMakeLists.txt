cmake_minimum_required(VERSION 3.20...4.0)
project(example LANGUAGES CXX)

# Or, with the sources at hand: add_subdirectory(path/to/halfspaces halfspaces)
find_package(halfspaces 0.3 REQUIRED)

foreach(program classify serve stream)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE halfspaces::halfspaces)
endforeach()
