# Provides cliffless::cliffless (shared) and cliffless::cliffless_static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/cliffless-targets.cmake)
