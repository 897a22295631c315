# Holds its own copy of the library, so that preloading it takes one file.
add_library(cliffless_cblas SHARED blas.c product.c)
target_link_libraries(cliffless_cblas PRIVATE cliffless_static)
target_include_directories(cliffless_cblas INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_options(cliffless_cblas PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
set_target_properties(cliffless_cblas PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS cliffless_cblas)
