if(CMAKE_CROSSCOMPILING)
    return()
endif()

find_package(cmocka CONFIG QUIET)
if(cmocka_FOUND)
    add_executable(test_cblas test_cblas.c allocations.c)
    target_compile_definitions(test_cblas PRIVATE _GNU_SOURCE)
    if(CLIFFLESS_SANITIZE MATCHES "address|thread")
        target_compile_definitions(test_cblas PRIVATE SANITIZER_ALLOCATES)
    endif()
    target_include_directories(test_cblas PRIVATE ../unit ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(test_cblas PRIVATE cliffless_cblas cmocka)
    cliffless_test(test_cblas COMMAND test_cblas LABELS unit)
endif()

# The reference BLAS's own test programs (Debian's libblas-test), with the library preloaded.
find_path(BLAS_TEST_FOLDER sblat3.in PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/blas)
if(BLAS_TEST_FOLDER AND NOT CLIFFLESS_SANITIZE)
    cliffless_test(cblas_reference LABELS cpu COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/reference.sh
                   ${BLAS_TEST_FOLDER} $<TARGET_FILE:cliffless_cblas>)
endif()
