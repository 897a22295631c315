# Most of these tests' time is PoCL compiling each kernel once.
set(CLIFFLESS_OPENCL_CASES 150 CACHE STRING "Random problems in each OpenCL conformance run")
set(cases --device opencl --cases ${CLIFFLESS_OPENCL_CASES} --work 5e5)
cliffless_test(conformance_opencl COMMAND conformance ${cases} LABELS opencl)
set(winograd --solver winograd --configs 1 --every-style n2,c20,17x13,k33,f3,p1,bias,residual,gelu
    n1,c32,9x23,k16,f3,d2,p2,nhwc,fp16,bwd-data n1,c16,2x11x12,k40,f1x3x3,bf16,beta=0.5
    n1,c150,8x9,k17,f3,p1,nhwc)
set(float32 --image 0 --filter 0 --configs 1 --l2 1e-6 n1,c128,16x16,k128,f3,p1
    n1,c128,16x16,k128,f3,p1,nhwc,bwd-data n2,c128,16x16,k128,f3,p1,bwd-weights)
# Integer weights take the plain product, which these sizes split.
set(winograd_parts --solver winograd --configs 1 --filter 13 --repeats 3 n1,c200,6x7,k17,f3,p1,bias
    n2,c16,6x5,k200,f3,d2,p2,fp16,bwd-data n1,c300,2x5x9,k20,f1x3x3,nhwc,residual,silu)
set(pairs --solver stencil-pairs --configs 4 --repeats 6
    n2,c70,9x11,k70,f3,p1,g70,fp16,nhwc,bias
    n1,c6,13x10,k6,f3,s2,p1,g6,bf16,nhwc,residual,silu,unaligned
    n3,c16,7x9,k16,f5,p2,g16,bf16,nhwc,bwd-data
    n1,c10,12x13,k10,f5,s2,p1,g10,fp16,nhwc,beta=0.5,gelu
    n2,c12,9x10,k12,f7,p3,g12,bf16,nhwc,leaky
    n1,c8,11x14,k8,f3,d2,p2,g8,fp16,nhwc,residual,unaligned
    n1,c4,3x6x7,k4,f1x3x3,p1,g4,bf16,nhwc)
set(dots --solver dots --repeats 4
    n1,c1030,1x1,k37,f1,bias,silu n3,c70,2x3,k300,f1,fp16,nhwc,residual,relu
    n2,c96,3,k520,f1,g2,bf16,bwd-data n2,c33,4x5,k9,f1,s2,beta=0.5
    n2,c5000,1,k3,f1,transposed)
# Whole planes whose packs make a tile wider than the block.
set(wide_tiles --with tile=392 --repeats 8
    batchnorm,n37,c24,7x7,bf16,weight,bias,running,save,residual,relu
    batchnorm,n9,c6,14x14,bf16,weight,bwd,dx,dw,dbias
    batchnorm,n3,c16,7x7,bf16,inference,weight,bias)
set(devices opencl cuda)
set(labels opencl gpu)
foreach(device label IN ZIP_LISTS devices labels)
    foreach(suite winograd winograd_parts float32 pairs dots wide_tiles)
        cliffless_test(conformance_${device}_${suite} LABELS ${label}
                       COMMAND conformance --device ${device} ${${suite}})
    endforeach()
endforeach()
cliffless_test(conformance_cuda_winograd_batches LABELS gpu
               COMMAND conformance --device cuda --solver winograd --configs 12 --filter 13
                       n1,c1024,60x60,k16,f3,p1,bias)
# Positions that do not fit one word need the matrix kernel's far shapes, and 129 columns leave an
# edge for a narrower tile.
cliffless_test(conformance_opencl_gemm LABELS opencl
               COMMAND conformance --device opencl --solver gemm --configs 3
                       n2,c9,3x4x5,k35,f3,d2000,p2000,bias
                       n2,c9,3x4x5,k35,f3,d2000,p2000,nhwc,fp16,bwd-data
                       n2,c9,3x4x5,k35,f3,d2000,p2000,bf16,bwd-weights
                       n1,c64,40x40,k129,f3,p1,bias)
cliffless_test(conformance_hip COMMAND conformance --device hip LABELS gpu)

foreach(program survey hip_code_objects)
    add_executable(${program} ${program}.c)
    target_link_libraries(${program} PRIVATE cliffless_internal cliffless_static)
endforeach()
cliffless_test(hip_code_objects COMMAND hip_code_objects ${CLIFFLESS_HIP_CHIPS} LABELS hip)

find_program(CLIFFLESS_TEST_CXX NAMES c++ clang++)
find_path(CLIFFLESS_HIP_HEADERS hip/hip_runtime_api.h PATHS /opt/rocm/include)
find_path(CLIFFLESS_OPENCL_HEADERS CL/cl.h)
foreach(driver HIP OPENCL)
    string(TOLOWER ${driver} name)
    if(NOT CLIFFLESS_TEST_CXX OR NOT CLIFFLESS_${driver}_HEADERS)
        message(STATUS "Cliffless: the test ${name}_table needs the ${name} headers, and is left out")
        continue()
    endif()
    cliffless_test(${name}_table LABELS ${name}
                   COMMAND ${CLIFFLESS_TEST_CXX} -std=c++17 -fsyntax-only -DCHECK_${driver}
                           -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src
                           -idirafter ${CLIFFLESS_${driver}_HEADERS}
                           ${CMAKE_CURRENT_SOURCE_DIR}/driver_tables.cpp)
endforeach()

# These load real drivers, so they are labelled apart from the unit tests.
find_package(cmocka CONFIG QUIET)
if(cmocka_FOUND AND NOT CMAKE_CROSSCOMPILING)
    set(names opencl far_offsets hip)
    set(labels opencl opencl hip)
    foreach(name label IN ZIP_LISTS names labels)
        add_executable(test_${name} test_${name}.c)
        target_link_libraries(test_${name} PRIVATE cliffless_internal cliffless_static cmocka)
        cliffless_test(test_${name} COMMAND test_${name} LABELS ${label})
    endforeach()

    # The system's runtime may be too old for hipRTC to compile without a GPU.
    set(CLIFFLESS_TEST_HIP_LIBRARIES "" CACHE PATH "The lib folder of ROCm 6 or later")
    if(EXISTS ${CLIFFLESS_TEST_HIP_LIBRARIES}/libamdhip64.so)
        cliffless_test(test_hip_recent COMMAND test_hip LABELS hip
                       ENVIRONMENT LD_LIBRARY_PATH=${CLIFFLESS_TEST_HIP_LIBRARIES})
    endif()
endif()
