# Compiles portable kernels to bundles of AMD code objects, with plain clang and lld, and embeds them.
# A build without them still runs on HIP, through hipRTC.

# By default a quick build without CUDA goes without these too.
option(CLIFFLESS_HIP "Embed AMD code objects, if a clang can make them" ${CLIFFLESS_CUDA})
# A Radeon chip's code also serves its siblings: see src/gpu/runtimes/hip/bundle.c.
set(CLIFFLESS_HIP_TARGETS gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1201 CACHE STRING
    "The AMD chips to embed code for, as far as the compiler knows them")

set(hip_flags -x hip --offload-device-only -nogpulib -nogpuinc -O2)
# The default allocator leaves unused stack slots behind, for which every launch would get memory.
list(APPEND hip_flags -mllvm -sgpr-regalloc=basic)

set(CLIFFLESS_WITH_HIP_CODE OFF)
set(CLIFFLESS_HIP_CHIPS "")
if(CLIFFLESS_HIP)
    find_program(CLIFFLESS_HIP_CLANG NAMES amdclang clang-21 clang-20 clang-19 clang
                 PATHS /opt/rocm/bin)
    file(WRITE ${PROJECT_BINARY_DIR}/kernels/empty.hip "__attribute__((global)) void k() {}\n")
    foreach(chip IN LISTS CLIFFLESS_HIP_TARGETS)
        execute_process(COMMAND ${CLIFFLESS_HIP_CLANG} ${hip_flags} --offload-arch=${chip} empty.hip
                                -o empty.hipfb
                        WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/kernels
                        RESULT_VARIABLE hip_failure OUTPUT_QUIET ERROR_QUIET)
        if(NOT hip_failure)
            list(APPEND CLIFFLESS_HIP_CHIPS ${chip})
        endif()
    endforeach()
    if(CLIFFLESS_HIP_CHIPS)
        message(STATUS "Cliffless: AMD kernels by ${CLIFFLESS_HIP_CLANG}, for ${CLIFFLESS_HIP_CHIPS}")
        set(CLIFFLESS_WITH_HIP_CODE ON)
    else()
        message(STATUS "Cliffless: HIP will compile at run time: embedding code needs clang 19 "
                       "with its lld and clang-offload-bundler")
    endif()
endif()

function(cliffless_hip_module name source defines chips)
    if(NOT CLIFFLESS_WITH_HIP_CODE OR NOT chips)
        return()
    endif()
    list(TRANSFORM defines PREPEND -D)
    list(TRANSFORM chips PREPEND --offload-arch=)
    get_filename_component(folder ${source} DIRECTORY)
    file(GLOB headers ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/*.h ${folder}/*.h)
    set(binary ${PROJECT_BINARY_DIR}/kernels/${name}.hipfb)
    add_custom_command(
        OUTPUT ${binary}
        COMMAND ${CLIFFLESS_HIP_CLANG} ${hip_flags} ${chips} ${defines} ${source} -o ${binary}
        DEPENDS ${source} ${headers}
        COMMENT "Building HIP module ${name}"
        VERBATIM)
    cliffless_embed(hip/${name} ${binary})
endfunction()
