cmake_minimum_required(VERSION 3.20...4.0)
project(halfspaces VERSION 0.3.0 LANGUAGES CXX)

option(HALFSPACES_WERROR "Treat compiler warnings as errors" OFF)
option(HALFSPACES_TESTS "Build the C++ tests" OFF)
option(HALFSPACES_UNITY "Compile a folder at a time: the first build is faster, later ones slower" ON)
option(HALFSPACES_AVX2 "On x86-64, build the AVX2 kernels" ON)
option(HALFSPACES_AVX512 "On x86-64, build the AVX-512 kernels; needs HALFSPACES_AVX2" ON)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "halfspaces needs GCC or Clang: its kernels use their vector extensions")
endif()
if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(Threads REQUIRED)

function(halfspaces_configure target)
  target_compile_features(${target} PUBLIC cxx_std_17)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/csrc
                                               ${PROJECT_SOURCE_DIR}/csrc/include)
  # Without contraction, only an explicit fma() fuses, so every tiling of a loop rounds alike.
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow
                                           -Wno-psabi $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wcomma>
                                           $<$<BOOL:${HALFSPACES_WERROR}>:-Werror>)
  set_target_properties(
    ${target}
    PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
               # Link-time optimisation could move AVX code into functions that run anywhere.
               INTERPROCEDURAL_OPTIMIZATION OFF)
endfunction()

add_library(halfspaces STATIC)
# Most of the time that a small file takes goes on the standard headers, so each of these folders is
# compiled as one unit. Its files must not reuse a private name.
set_target_properties(halfspaces PROPERTIES UNITY_BUILD ${HALFSPACES_UNITY} UNITY_BUILD_MODE GROUP)
foreach(folder core fit math passes sampling selftest sgd svm)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS csrc/${folder}/*.cpp)
  target_sources(halfspaces PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${folder})
endforeach()
add_library(halfspaces::halfspaces ALIAS halfspaces)
halfspaces_configure(halfspaces)
target_include_directories(halfspaces PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/csrc/include>
                                             $<INSTALL_INTERFACE:include>)
target_link_libraries(halfspaces PUBLIC Threads::Threads)

# Every file in csrc/kernels is compiled once per instruction set, into its own namespace.
file(GLOB kernel_sources CONFIGURE_DEPENDS csrc/kernels/*.cpp)
function(halfspaces_add_kernels isa)
  add_library(halfspaces_${isa} OBJECT ${kernel_sources})
  halfspaces_configure(halfspaces_${isa})
  target_compile_definitions(halfspaces_${isa} PRIVATE HALFSPACES_ISA=${isa})
  target_compile_options(halfspaces_${isa} PRIVATE ${ARGN})
  string(TOUPPER ${isa} upper)
  target_compile_definitions(halfspaces PRIVATE HALFSPACES_HAS_${upper})
  target_sources(halfspaces PRIVATE $<TARGET_OBJECTS:halfspaces_${isa}>)
endfunction()

include(CheckCXXSourceCompiles)
check_cxx_source_compiles("#ifndef __x86_64__\n#error\n#endif\nint main() {}" HALFSPACES_X86_64)
halfspaces_add_kernels(baseline)
if(HALFSPACES_X86_64 AND HALFSPACES_AVX2)
  halfspaces_add_kernels(avx2 -mavx2 -mfma)
  if(HALFSPACES_AVX512)
    halfspaces_add_kernels(avx512 -mavx2 -mfma -mavx512f -mavx512dq -mavx512vl -mavx512bw)
  endif()
endif()

if(SKBUILD)
  set(PYBIND11_FINDPYTHON ON)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS csrc/bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  halfspaces_configure(_core)
  # The bindings hold no loop over rows, and pybind11's templates are slow to compile and optimise.
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(_core PRIVATE $<$<CONFIG:Release>:-Os>)
  target_include_directories(_core PRIVATE python/halfspaces/include)
  target_link_libraries(_core PRIVATE halfspaces)
  install(TARGETS _core DESTINATION halfspaces)
elseif(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  include(CMakePackageConfigHelpers)
  set(config ${PROJECT_BINARY_DIR}/halfspacesConfig)
  file(WRITE ${config}.cmake [[
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/halfspacesTargets.cmake")
]])
  write_basic_package_version_file(${config}Version.cmake COMPATIBILITY SameMajorVersion)
  install(TARGETS halfspaces EXPORT halfspacesTargets ARCHIVE DESTINATION lib)
  install(DIRECTORY csrc/include/ DESTINATION include)
  install(EXPORT halfspacesTargets NAMESPACE halfspaces:: DESTINATION lib/cmake/halfspaces)
  install(FILES ${config}.cmake ${config}Version.cmake DESTINATION lib/cmake/halfspaces)
endif()

if(HALFSPACES_TESTS)
  file(GLOB test_sources CONFIGURE_DEPENDS tests/native/*.cpp)
  add_executable(halfspaces_tests ${test_sources})
  halfspaces_configure(halfspaces_tests)
  set_target_properties(halfspaces_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(halfspaces_tests PRIVATE halfspaces)
  # For tests/native/allocation.cpp. This needs a GNU-compatible linker.
  target_link_options(halfspaces_tests PRIVATE LINKER:--wrap=_Znwm,--wrap=calloc)
endif()
