# The conformance suite on each instruction set. Thread counts that are odd, or more than the
# machine has, give other blocks and split sums.

# Random problems seldom reach every kernel, so each solver has some of its own, in both layouts.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS problems.txt products.txt
             operators.txt bf16.txt long_sums.txt deep_steps.txt)
file(STRINGS problems.txt shapes)
set(problems)
foreach(shape IN LISTS shapes)
    list(APPEND problems ${shape},nchw ${shape},nhwc)
    if(NOT shape MATCHES "bwd-weights" AND NOT CLIFFLESS_SANITIZE)
        list(APPEND problems ${shape},nhwc,bias,relu ${shape},nchw,bias,bf16)
    endif()
    if(shape MATCHES ",g(37|20)$")
        list(APPEND problems ${shape},nchw,bias,relu ${shape},nchw,fp16 ${shape},nhwc,bias,bf16
             ${shape},nhwc,relu,fp16)
    endif()
endforeach()

file(STRINGS products.txt products)
list(APPEND problems ${products})

# Groups wider than a kernel's terms, whole tiles of mixed layouts, and rows of many vectors.
file(STRINGS operators.txt operators)
foreach(shape IN LISTS operators)
    list(APPEND problems ${shape},nchw ${shape},nhwc ${shape},nchw,bf16 ${shape},nhwc,fp16)
endforeach()

# So small that a NaN often falls at a border, beside lanes and rows that have no output.
set(borders)
foreach(shape n2,c3,5x5,k3,f3,g3,bwd-weights n2,c3,7x8,k3,f5,s2,p1,g3,bwd-weights
              n2,c3,5x5,k3,f3,g3 n2,c3,7x8,k2,f3,s2,bwd-data n3,c7,9x8,k5,f3,p1
              n2,c3,7x8,k3,f3,s2,d2,g3 n1,c3,4x7x6,k3,f3,p1,d2,g3,bwd-weights
              n2,c3,5x7,k3,f3,s2,g3,bwd-weights n2,c3,4x3,k3,f3,g3,bwd-weights
              n2,c3,6x7,k3,f4,s2,p1,g3,bwd-data n1,c2,4x34,k2,f3,s2,g2,bwd-weights
              n1,c12,4x5,k12,f3,p1,g3 n1,c12,5x6,k12,f3,s2,g3,bwd-weights
              n2,c3,5x11,k3,f3,d2,g3,bwd-weights n2,c3,3x9,k3,f3,g3,bwd-weights)
    list(APPEND borders ${shape},strict,nchw ${shape},strict,nhwc)
endforeach()

# Styles of conformance/data.h. One running sum of a constant's averages drifts, and then stalls.
file(STRINGS long_sums.txt long_sums)
cliffless_test(cpu_long_sums LABELS cpu COMMAND conformance --device cpu --threads 3 --image 2
               --filter 2 ${long_sums})

# Steps that take several calls of a kernel, and several tiles when subnormal weights are lifted.
file(STRINGS deep_steps.txt deep_steps)
list(APPEND problems ${deep_steps})
set(subnormal_weights --lift --filter 11 --repeats 6 ${deep_steps})

# Winograd's check against every pair of styles: usual tiles, strided chunks, one axis, a gradient.
set(winograd --solver winograd --configs 2 --every-style n1,c20,17x13,k33,f3,p1,bias
    n1,c16,9x23,k16,f3,d2,p2,nhwc,bf16 n1,c12,19x18,k8,f5,s2,p2 n1,c16,70,k24,f7,p3
    n7,c8,10x9,k18,f3,p1,bwd-weights)
cliffless_test(cpu_winograd_fused LABELS cpu COMMAND conformance --device cpu --threads 2
               --solver winograd-fused --configs 4 --repeats 30
               n2,c40,17x13,k33,f3,p1,scale,shift,pre-silu,bias,residual
               n3,c72,9x23,k32,f3,d2,p2,g2,nhwc,bf16,shift,pre-gelu n2,c16,70,k24,f7,p3,pre-leaky=0.1
               n2,c12,3x11x10,k8,f2x5x5,s1x2x2,p2,fp16,scale,pre-relu
               n5,c16,13x20,k42,f3,p1,nhwc,shift,residual,relu,stats=6 n3,c16,3x9x14,k36,f3,p1,g2,bf16,stats=3
               n2,c8,45,k530,f3,nhwc,stats=2)
# One loud pixel under a window's least tap leaves S far below what its neighbours suggest.
cliffless_test(cpu_winograd_loud_channel LABELS cpu COMMAND conformance --device cpu --threads 1
               --solver winograd --configs 8 --image 17 --filter 1 --repeats 30
               n1,c64,24x24,k32,f3,p1)
cliffless_test(cpu_winograd_subnormals LABELS cpu COMMAND conformance --device cpu --threads 2
               --solver winograd --configs 2 --lift --filter 11 --repeats 20
               n1,c40,12x13,k37,f3,p1,bias n1,c12,19x18,k8,f5,s2,p2,nhwc)
cliffless_test(cpu_float32 LABELS cpu COMMAND conformance --device cpu --threads 2 --image 0
               --filter 0 --l2 1e-6 n1,c128,16x16,k128,f3,p1 n1,c128,16x16,k128,f3,p1,nhwc,bwd-data
               n2,c128,16x16,k128,f3,p1,bwd-weights)

math(EXPR cases "${CLIFFLESS_CONFORMANCE_CASES} / 3")
set(lower_isas none)
set(threads 1)
foreach(isa IN LISTS CLIFFLESS_ISAS)
    math(EXPR threads "${threads} * 2 + 1")
    set(run conformance --device cpu --threads ${threads} --seed ${threads}0000)
    cliffless_test(cpu_${isa}_random COMMAND ${run} --cases ${cases}
                   ENVIRONMENT CLIFFLESS_ISA=${isa} LABELS cpu)
    cliffless_test(cpu_${isa}_kernels COMMAND ${run} ${problems}
                   ENVIRONMENT CLIFFLESS_ISA=${isa} LABELS cpu)
    cliffless_test(cpu_${isa}_borders COMMAND ${run} --repeats 100 ${borders}
                   ENVIRONMENT CLIFFLESS_ISA=${isa} LABELS cpu)
    cliffless_test(cpu_${isa}_subnormals COMMAND ${run} ${subnormal_weights}
                   ENVIRONMENT CLIFFLESS_ISA=${isa} LABELS cpu)
    cliffless_test(cpu_${isa}_winograd COMMAND ${run} ${winograd}
                   ENVIRONMENT CLIFFLESS_ISA=${isa} LABELS cpu)
    # A processor without this set reports a lower one.
    set_tests_properties(cpu_${isa}_random cpu_${isa}_kernels cpu_${isa}_borders
                         cpu_${isa}_subnormals cpu_${isa}_winograd PROPERTIES
                         SKIP_REGULAR_EXPRESSION ", (${lower_isas})\n")
    string(APPEND lower_isas "|${isa}")
endforeach()

# The ways to tile bfloat16: dense, transposed and strided filters and pixels, halos, phases, edges,
# folded taps, operands in place, and panels in several chunks.
file(STRINGS bf16.txt shapes)
set(bf16 gemm,m70,n33,k50,bf16 gemm,m40,n70,k35,batch2,a=columns,b=columns,beta=1,bf16
    gemm,m37,n20,k64,c=columns,bf16)
foreach(shape IN LISTS shapes)
    list(APPEND bf16 ${shape},bf16,nchw ${shape},bf16,nhwc,bias,residual,silu
         ${shape},bf16,nchw,bwd-weights ${shape},bf16,nhwc,bwd-weights)
    if(shape MATCHES ",s[0-9]")
        list(APPEND bf16 ${shape},bf16,nchw,bwd-data ${shape},bf16,nhwc,bwd-data
             ${shape},bf16,nchw,bias,residual,relu ${shape},bf16,nhwc,bias,relu)
    endif()
endforeach()
set(run conformance --device cpu --threads 5 --repeats 4 ${bf16})
cliffless_test(cpu_bf16 COMMAND ${run} LABELS cpu)
cliffless_test(cpu_bf16_vectors COMMAND ${run} ENVIRONMENT CLIFFLESS_ISA=avx512_bf16 LABELS cpu)

# The plans of AVX-512 and AMX on any x86-64 processor: their kernels, with plain C for intrinsics.
if(avx512 IN_LIST CLIFFLESS_ISAS AND NOT CLIFFLESS_SANITIZE AND NOT WIN32)
    file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cpu/*/kernels/*.c)
    file(GLOB suite CONFIGURE_DEPENDS ../conformance/*.c)
    add_executable(sixteen_lanes ${kernels} ${suite} sixteen_lanes/processor.c)
    target_include_directories(sixteen_lanes BEFORE PRIVATE sixteen_lanes/overrides)
    target_compile_definitions(sixteen_lanes PRIVATE CLF_ISA_avx512 CLF_SMALL_KERNELS)
    target_compile_options(sixteen_lanes PRIVATE -O1 -Wno-psabi)
    target_link_libraries(sixteen_lanes PRIVATE cliffless_internal cliffless_static m)
    target_link_options(sixteen_lanes PRIVATE LINKER:--wrap=clf_processor_detect
                        LINKER:--wrap=clf_may_use_tiles)
    set(run sixteen_lanes --threads 16 --seed 160000)
    cliffless_test(cpu_sixteen_lanes_random COMMAND ${run} --cases ${cases} LABELS cpu)
    cliffless_test(cpu_sixteen_lanes_kernels COMMAND ${run} ${problems} LABELS cpu)
    foreach(isa avx512_bf16 amx)
        cliffless_test(cpu_sixteen_lanes_${isa} COMMAND ${run} --solver bf16 --repeats 4 ${bf16}
                       ENVIRONMENT CLIFFLESS_ISA=${isa} LABELS cpu)
    endforeach()
    cliffless_test(cpu_sixteen_lanes_long_sums LABELS cpu ENVIRONMENT CLIFFLESS_ISA=avx512_bf16
                   COMMAND sixteen_lanes --threads 1 --solver bf16 --image 2 --filter 2
                   n8,c2,300x300,k2,f2,bf16,bwd-weights)
    cliffless_test(cpu_sixteen_lanes_subnormals COMMAND ${run} ${subnormal_weights} LABELS cpu)
endif()
