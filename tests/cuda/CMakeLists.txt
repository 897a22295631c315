add_executable(cuda_guest guest.c)
target_link_libraries(cuda_guest PRIVATE cliffless_internal cliffless_static ${CMAKE_DL_LIBS})
cliffless_test(cuda_guest COMMAND cuda_guest LABELS gpu)

# Random problems seldom reach the large tiles or every load, so these try all candidates.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS problems.txt halo_gradient.txt
             bands.txt fused.txt halved.txt halved_fused.txt statistics.txt sliced.txt small.txt thin.txt product.txt product_pairs.txt
             product_splits.txt product_windows.txt volume_bands.txt)
file(STRINGS problems.txt shapes)
foreach(type fp16 bf16 tf32 fp32)
    list(TRANSFORM shapes APPEND ,${type},nchw OUTPUT_VARIABLE first)
    list(TRANSFORM shapes APPEND ,${type},nhwc OUTPUT_VARIABLE last)
    cliffless_test(cuda_kernels_${type} LABELS gpu
                   COMMAND conformance --device cuda --configs 128 ${first} ${last})
endforeach()

set(every_style conformance --device cuda --every-style --configs 2)
cliffless_test(cuda_float32_parts LABELS gpu
               COMMAND ${every_style} --l2 1e-6 n1,c128,8x8,k72,f3,p1 n1,c40,9x8,k72,f1,nhwc)
foreach(type fp16 bf16 tf32 fp32)
    cliffless_test(cuda_gradients_${type} LABELS gpu COMMAND ${every_style}
                   n2,c8,5x4x7,k8,f3x2x2,s2x1x3,d1x2x1,p1x0x2,${type},nhwc,bwd-weights
                   n3,c24,9x8,k16,f3,p1,${type},bwd-weights n1,c32,9x10,k24,f3,s2,p1,${type},bwd-data)
    # Equal terms all round the same way.
    cliffless_test(cuda_long_sums_${type} LABELS gpu
                   COMMAND conformance --device cuda --image 2 --filter 2 --configs 6
                   c30000,2x2,k3,f1,${type} c1,60010,k1,f60000,${type}
                   n4,c2,700x700,k2,f1,${type},bwd-weights n8,c1,700x700,k2,f1,${type},bwd-bias)
endforeach()

cliffless_test(cuda_weights_in_columns LABELS gpu
               COMMAND conformance --device cuda --solver wgmma --with weights=2 --cases 2000)

cliffless_test(cuda_mma_splits LABELS gpu
               COMMAND conformance --device cuda --solver mma --with splits=2 --cases 2000)

file(STRINGS halo_gradient.txt halo_gradient)
cliffless_test(cuda_halo_gradient LABELS gpu
               COMMAND conformance --device cuda --solver mma-halo-gradient --configs 128 --repeats 8
               ${halo_gradient})
# The reference takes long over these.
cliffless_test(cuda_halo_gradient_large LABELS gpu
               COMMAND conformance --device cuda --solver mma-halo-gradient --configs 16
               n1,c32,6x48x96,k32,f3,p1,fp16,bwd-weights n4,c256,56x56,k256,f3,p1,g32,bf16,nhwc,bwd-weights)

# The last problems are large enough to go round the rings of stages many times.
set(every_config conformance --device cuda --configs 32 --repeats 3)
file(STRINGS bands.txt bands)
list(APPEND bands n1,c16,8x48x96,k8,f3,p1,fp16 n16,c256,28x28,k256,f3,p1,g64,bf16,nhwc)
list(TRANSFORM bands APPEND ,bwd-data OUTPUT_VARIABLE data)
list(TRANSFORM bands APPEND ,bwd-weights OUTPUT_VARIABLE weights)
cliffless_test(cuda_bands LABELS gpu COMMAND ${every_config} --solver wgmma-band ${bands} ${data}
               n2,c8,5x24,k40,f3,p1,fp16,bias,residual,silu n1,c24,4x9,k40,f3,p1,bf16,nhwc,residual=-2)
cliffless_test(cuda_band_gradient LABELS gpu COMMAND ${every_config} --solver wgmma-band-gradient ${weights})
file(STRINGS halved.txt halved)
cliffless_test(cuda_halved LABELS gpu
               COMMAND conformance --device cuda --solver wgmma-halved --configs 3 --every-style ${halved})
cliffless_test(cuda_halved_many_tiles LABELS gpu COMMAND ${every_config} --solver wgmma-halved --filter 0
               n4,c8,128x160,k8,f2,tf32,residual n4,c8,128x160,k8,f2,tf32,nhwc,bias)
file(STRINGS fused.txt fused)
cliffless_test(cuda_fused LABELS gpu COMMAND ${every_config} --solver wgmma-fused ${fused}
               n3,c72,100x130,k8,f3,p1,bf16,nhwc,scale,shift,pre-silu n3,c16,20000,k8,f3,p1,fp16,shift,pre-relu)
cliffless_test(cuda_fused_drawn LABELS gpu
               COMMAND conformance --device cuda --kind fused --solver wgmma-fused --cases 3000)
file(STRINGS statistics.txt statistics)
cliffless_test(cuda_statistics LABELS gpu COMMAND ${every_config} --solver wgmma-fused ${statistics}
               n2,c8,100x208,k16,f3,p1,bf16,nhwc,pre-silu,stats=2)
file(STRINGS halved_fused.txt halved_fused)
cliffless_test(cuda_halved_fused LABELS gpu
               COMMAND conformance --device cuda --solver wgmma-halved-fused --configs 3 --every-style ${halved_fused})
cliffless_test(cuda_halved_fused_many_tiles LABELS gpu COMMAND ${every_config} --solver wgmma-halved-fused --filter 0
               n4,c8,128x160,k8,f3,p1,tf32,scale,shift,stats=2 n4,c8,128x160,k8,f3,p1,tf32,nhwc,shift,pre-silu,stats=1)
file(STRINGS volume_bands.txt volume_bands)
cliffless_test(cuda_volume_bands LABELS gpu COMMAND ${every_config} --solver wgmma ${volume_bands})
file(STRINGS small.txt small)
cliffless_test(cuda_small LABELS gpu COMMAND ${every_config} --solver mma-small ${small})
file(STRINGS sliced.txt sliced)
cliffless_test(cuda_sliced_gradient LABELS gpu COMMAND ${every_config} --solver sliced-gradient ${sliced})
file(STRINGS thin.txt thin)
cliffless_test(cuda_thin LABELS gpu COMMAND ${every_config} --solver mma-thin ${thin})
file(STRINGS product.txt product)
cliffless_test(cuda_product LABELS gpu COMMAND ${every_config} --solver wgmma-product ${product}
               n8,c40,64x64,k136,f1,fp16,bias,residual,relu)
file(STRINGS product_pairs.txt pairs)
cliffless_test(cuda_product_pairs LABELS gpu COMMAND ${every_config} --solver wgmma-product --with pairs=1 ${pairs}
               n8,c136,64x64,k136,f1,fp16,nhwc,bias,residual,relu)
file(STRINGS product_windows.txt windows)
cliffless_test(cuda_product_windows LABELS gpu COMMAND ${every_config} --solver wgmma-product ${windows}
               n8,c72,33x31,k136,f3,p1,fp16,nhwc,bias n5,c136,14x14,k200,f3,s2,p1,bf16,nhwc,bwd-weights)
file(STRINGS product_splits.txt splits)
cliffless_test(cuda_product_splits LABELS gpu COMMAND ${every_config} --solver wgmma-product --with splits=2 ${splits})
# A card has too many multiprocessors to keep anything for the emulator's list.
cliffless_test(cuda_product_keeps LABELS gpu
               COMMAND conformance --device cuda --configs 8 --solver wgmma-product --with keeps=1
               n4,c72,72x72,k72,f1,fp16,nhwc,bias,residual n8,c40,72x72,k24,f1,bf16,nhwc,bwd-data
               n4,c136,64x64,k136,f1,fp16,bias,relu n8,c16,70x75,k16,f3,p1,bf16,nhwc)

if(CLIFFLESS_WITH_CUDA AND TARGET cliffless_cudnn)
    add_executable(plan_layers plan_layers.c)
    target_link_libraries(plan_layers PRIVATE cliffless_static)
    add_dependencies(plan_layers idle_driver)
    foreach(words "" ",fp32" ",fp32,strict,nhwc" ",tf32")
        string(REPLACE "," "_" suffix "${words}")
        cliffless_test(unseen_layers${suffix} LABELS unit
                       COMMAND plan_layers ${PROJECT_SOURCE_DIR}/bench/unseen/layers.txt ${words}
                       ENVIRONMENT CLIFFLESS_CUDA_DRIVER=$<TARGET_FILE:idle_driver> IDLE_DRIVER_LOADS=code)
    endforeach()
endif()

# Compiling it is the test.
if(CLIFFLESS_WITH_CUDA)
    get_filename_component(toolkit ${CLIFFLESS_NVCC} REALPATH)
    find_path(CLIFFLESS_CUDA_INCLUDE cuda.h HINTS ${toolkit}/../../include)
    if(CLIFFLESS_CUDA_INCLUDE)
        add_library(cuda_declarations OBJECT declarations.c)
        target_include_directories(cuda_declarations SYSTEM PRIVATE ${CLIFFLESS_CUDA_INCLUDE})
        target_link_libraries(cuda_declarations PRIVATE cliffless_internal)
    endif()
endif()
