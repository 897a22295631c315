# The conformance suite on the matrix-core kernel's source, with each chip's instructions emulated.
if(NOT CLIFFLESS_WITH_HIP_CODE OR CMAKE_CROSSCOMPILING OR CLIFFLESS_SANITIZE)
    return()
endif()
enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_FLAGS_RELEASE -O1)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "-Wno-psabi;-fno-strict-aliasing;-U_FORTIFY_SOURCE")
include_directories(. ../emulator)

file(GLOB suite CONFIGURE_DEPENDS ../conformance/*.c)
add_executable(cores_conformance ${suite} driver.cpp ../emulator/machine.cpp)
target_link_libraries(cores_conformance PRIVATE cliffless_internal cliffless_static)
target_link_options(cores_conformance PRIVATE LINKER:--wrap=clf_hip_load_driver LINKER:--export-dynamic)
target_compile_definitions(cores_conformance PRIVATE MODULE_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")

# A copy of the kernel's file is built, so that its includes find the overrides first.
function(host_module source shape chip)
    get_filename_component(name ${source} NAME_WE)
    get_filename_component(folder ${source} DIRECTORY)
    configure_file(${PROJECT_SOURCE_DIR}/src/gpu/portable/${source} ${name}.cpp COPYONLY)
    cliffless_shape_of(module defines ${name} "${shape}")
    add_library(${module}.${chip} MODULE ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
    target_include_directories(${module}.${chip} PRIVATE overrides overrides/gpu/portable/${folder}
                               ${PROJECT_SOURCE_DIR}/src/gpu/portable/${folder})
    target_link_libraries(${module}.${chip} PRIVATE cliffless_internal)
    target_compile_definitions(${module}.${chip} PRIVATE ${defines} ${ARGN})
    target_compile_options(${module}.${chip} PRIVATE -Wno-attributes -fvisibility=hidden
                           -fsanitize=alignment -fsanitize-undefined-trap-on-error)
    set_target_properties(${module}.${chip} PROPERTIES PREFIX "" EXPORT_COMPILE_COMMANDS OFF)
    add_dependencies(cores_conformance ${module}.${chip})
endfunction()

# Adding up parts is checked at its first use, on this shape of gemm.
host_module(kernels/finish_sums.cl "" any)
host_module(kernels/gemm.cl "64;64;16;4;4;0" any)

set(gfx1100 __GFX11__)
set(gfx1201 __GFX12__)
set(gfx942 __gfx942__)
set(gfx90a __gfx90a__)
set(sm_75 __NVCC__ IS_TURING=1)
set(sm_90 __NVCC__ IS_TURING=0)
set(kernel matrix_cores/kernels/matrix_cores)
file(STRINGS ${PROJECT_SOURCE_DIR}/src/gpu/portable/${kernel}.shapes rows REGEX "^{")
set(run cores_conformance --device hip --solver matrix-cores)
set(seed 1)
foreach(chip gfx1100 gfx1201 gfx942 gfx90a sm_75 sm_90)
    foreach(row IN LISTS rows)
        string(REGEX MATCHALL "[0-9]+" shape "${row}")
        host_module(${kernel}.hip "${shape}" ${chip} ${${chip}})
    endforeach()
    set(card LABELS hip ENVIRONMENT CLIFFLESS_EMULATED_CARD=${chip})
    cliffless_test(cores_${chip} ${card} COMMAND ${run} --seed ${seed} --cases 40 --work 1e5 --configs 2)
    math(EXPR seed "${seed} + 40")
endforeach()

# Runs along terms and along rows, in quads or not, more terms than one table lists, and channels in
# chunks. On NVIDIA a thread carries runs in two turns.
foreach(chip gfx1201 sm_90)
    cliffless_test(cores_${chip}_runs LABELS hip ENVIRONMENT CLIFFLESS_EMULATED_CARD=${chip}
                   COMMAND ${run} --configs 5 --repeats 2
                   n1,c72,9x8,k40,f3,p1,fp16,nhwc,bias,residual,silu n3,c24,5x8,k136,f1,bf16,beta=0.5
                   n1,c64,6x7,k24,f3,p1,fp16,bias,gelu n2,c16,9x9,k24,f3,s2,p1,bf16,nhwc,bwd-data
                   n2,c16,17x16,k24,f3,p1,fp16,nhwc,bwd-weights n3,c40,4x6,k24,f1,g2,bf16,bwd-weights
                   n1,c8,2x3x8,k8,f3x3x1,p1x1x0,fp16 n1,c8,600,k8,f31,d3,p45,bf16
                   n1,c128,3x4,k20,f3,p1,bf16,nhwc,bias,relu n1,c16,3x4,k136,f3,p1,fp16,bias
                   n2,c8,12x12,k72,f3,p1,fp16,bwd-weights n2,c16,8x9,k132,f1,fp16,bias)
endforeach()
# The flaws of two chips must not show.
foreach(chip gfx1100 gfx90a)
    cliffless_test(cores_${chip}_styles LABELS hip ENVIRONMENT CLIFFLESS_EMULATED_CARD=${chip}
                   COMMAND ${run} --with "shape=2 parts=1" --every-style n1,c5,4x5,k9,f3,p1,fp16)
endforeach()
cliffless_test(cores_first_use LABELS hip
               ENVIRONMENT CLIFFLESS_EMULATED_CARD=gfx942 CLIFFLESS_EMULATED_UNTRIED=1
               COMMAND ${run} --with "shape=2 parts=1" n1,c5,4x5,k9,f3,p1,bf16)
